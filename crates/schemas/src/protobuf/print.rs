//! From a descriptor to `.proto` text, laid out as Confluent's registry does.
//!
//! The descriptor need not be sound, as what is printed is then parsed like any other text.

use foldhash::HashSet;
use prost_reflect::prost_types::field_descriptor_proto::{Label, Type};
use prost_reflect::{DynamicMessage, ReflectMessage, Value};

use super::descriptor::Node;
use super::options::{Options, quoted};
use super::scope::{Scope, is_group};
use crate::format::Order;
use crate::limits::NAME_BYTES;

const FIELD_NUMBER_MAX: i32 = (1 << 29) - 1;

/// Sorting never moves a message, since payloads select them by position.
pub(super) fn print(file: &DynamicMessage, order: Order) -> String {
    let mut printer = Printer {
        text: String::new(),
        depth: 0,
        order,
        is_proto3: Node(file).text("syntax") == "proto3",
        options: Options::new(file.descriptor().parent_pool()),
    };
    printer.file(Node(file));
    format!("{}\n", printer.text.trim_end())
}

struct Printer {
    text: String,
    depth: usize,
    order: Order,
    is_proto3: bool,
    options: Options,
}

/// A field by itself, or a oneof with its fields.
type Member<'a> = (Option<Node<'a>>, Vec<Node<'a>>);

impl Printer {
    fn file(&mut self, file: Node<'_>) {
        let (syntax, package) = (file.text("syntax"), file.text("package"));
        self.line(format!(
            "syntax = {};",
            quoted(if syntax.is_empty() { "proto2" } else { syntax })
        ));
        let mut name = String::new();
        if !package.is_empty() {
            self.line(format!("package {package};"));
            name = format!(".{package}");
        }
        self.gap();
        self.imports(file);
        self.option_statements(file);
        self.gap();

        let extensions = file.list("extension");
        let mut scope = Scope::new(name, file.list("message_type"), &extensions);
        let (early, late) = extensions
            .split_at(extensions.iter().rposition(|&it| is_group(it)).map_or(0, |at| at + 1));
        self.extensions(early, &mut scope);
        self.types(file, &mut scope);
        self.extensions(late, &mut scope);
        file.list("service").into_iter().for_each(|service| self.service(service));
    }

    fn imports(&mut self, file: Node<'_>) {
        let [public, weak] = ["public_dependency", "weak_dependency"]
            .map(|list| HashSet::from_iter(file.values(list).iter().filter_map(Value::as_i32)));
        let mut imports =
            Vec::from_iter((0..).zip(file.values("dependency")).map(|(index, name)| {
                let modifier = match index {
                    _ if public.contains(&index) => "public ",
                    _ if weak.contains(&index) => "weak ",
                    _ => "",
                };
                format!("import {modifier}{};", quoted(name.as_str().unwrap_or_default()))
            }));
        self.sort(&mut imports, String::clone);
        imports.into_iter().for_each(|import| self.line(import));
        self.gap();
    }

    /// The messages that are left, and the enums.
    fn types(&mut self, holder: Node<'_>, scope: &mut Scope<'_>) {
        while let Some(message) = scope.take_next() {
            self.message(format!("message {}", message.name()), message, &scope.name);
        }
        for declared in holder.list("enum_type") {
            self.open(format!("enum {}", declared.name()));
            self.reserved(declared, 0, i32::MAX);
            self.option_statements(declared);
            let mut values = declared.list("value");
            // The first is the default.
            self.sort(values.get_mut(1..).unwrap_or_default(), |it| it.number("number"));
            for value in values {
                let (name, number) = (value.name(), value.number("number"));
                self.line(format!("{name} = {number}{};", self.options.after(value)));
            }
            self.close();
        }
        self.gap();
    }

    fn message(&mut self, head: String, message: Node<'_>, outer: &str) {
        let (fields, extensions) = (message.list("field"), message.list("extension"));
        // A longer name is refused later, and would be copied for each message inside it.
        let outer = &outer[..outer.floor_char_boundary(NAME_BYTES + 1)];
        let name = format!("{outer}.{}", message.name());
        let mut scope =
            Scope::new(name, message.list("nested_type"), &[&fields[..], &extensions].concat());
        self.open(head);
        self.reserved(message, 1, FIELD_NUMBER_MAX);
        self.option_statements(message);
        self.gap();
        for (oneof, fields) in self.members(message, &fields) {
            self.make_way(&fields, &mut scope);
            let Some(oneof) = oneof else {
                self.field(fields[0], true, &mut scope);
                continue;
            };
            self.gap();
            self.open(format!("oneof {}", oneof.name()));
            self.option_statements(oneof);
            fields.into_iter().for_each(|field| self.field(field, false, &mut scope));
            self.close();
        }
        self.gap();
        let mut ranges = message.list("extension_range");
        self.sort(&mut ranges, |it| it.number("start"));
        for it in ranges {
            let (mut numbers, options) = (range(it, 1, FIELD_NUMBER_MAX), self.options.after(it));
            // The parser takes no options after a lone number.
            if !options.is_empty() && !numbers.contains(" to ") {
                numbers = format!("{numbers} to {numbers}");
            }
            self.line(format!("extensions {numbers}{options};"));
        }
        self.gap();
        self.extensions(&extensions, &mut scope);
        self.types(message, &mut scope);
        self.close();
    }

    fn members<'a>(&self, message: Node<'a>, fields: &[Node<'a>]) -> Vec<Member<'a>> {
        let oneofs = message.list("oneof_decl");
        let (mut members, mut places) = (Vec::<Member<'a>>::new(), vec![None; oneofs.len()]);
        for &field in fields {
            let index = field.get("oneof_index").and_then(|it| usize::try_from(it.as_i32()?).ok());
            match index.filter(|&index| index < oneofs.len() && !field.flag("proto3_optional")) {
                None => members.push((None, vec![field])),
                Some(index) => {
                    let place = *places[index].get_or_insert_with(|| {
                        members.push((Some(oneofs[index]), Vec::new()));
                        members.len() - 1
                    });
                    members[place].1.push(field);
                }
            }
        }
        // Moving a group would move its message.
        if !fields.iter().any(|&field| is_group(field)) {
            members.iter_mut().for_each(|(_, fields)| self.sort(fields, |it| it.number("number")));
            self.sort(&mut members, |(_, fields)| fields[0].number("number"));
            members.sort_by_key(|(oneof, _)| oneof.is_some());
        }
        members
    }

    /// Prints the messages that come before one that `fields` imply.
    fn make_way<'a>(&mut self, fields: &[Node<'a>], scope: &mut Scope<'a>) {
        if fields.iter().any(|&field| scope.implies_message(field)) {
            while let Some(message) = scope.take_due() {
                self.message(format!("message {}", message.name()), message, &scope.name);
            }
        }
    }

    fn field<'a>(&mut self, field: Node<'a>, can_have_label: bool, scope: &mut Scope<'a>) {
        let label = match Label::try_from(field.number("label")) {
            _ if !can_have_label => "",
            Ok(Label::Repeated) => "repeated ",
            Ok(Label::Required) => "required ",
            _ if self.is_proto3 && !field.flag("proto3_optional") => "",
            _ => "optional ",
        };
        let (name, rest) =
            (field.name(), format!("= {}{}", field.number("number"), self.options.after(field)));
        match scope.take_implied(field) {
            Some(group) if is_group(field) => {
                self.message(format!("{label}group {} {rest}", group.name()), group, &scope.name);
            }
            Some(entry) => {
                let parts = Vec::from_iter(entry.list("field").into_iter().map(type_name));
                self.line(format!("map<{}> {name} {rest};", parts.join(", ")));
            }
            None => self.line(format!("{label}{} {name} {rest};", type_name(field))),
        }
    }

    fn extensions<'a>(&mut self, fields: &[Node<'a>], scope: &mut Scope<'a>) {
        // Another message may stand between two groups.
        let go_together =
            |&a: &Node<'_>, &b: &Node<'_>| a.text("extendee") == b.text("extendee") && !is_group(b);
        for run in fields.chunk_by(go_together) {
            self.make_way(run, scope);
            self.open(format!("extend {}", run[0].text("extendee")));
            run.iter().for_each(|&field| self.field(field, true, scope));
            self.close();
        }
        self.gap();
    }

    fn service(&mut self, service: Node<'_>) {
        self.open(format!("service {}", service.name()));
        self.option_statements(service);
        self.gap();
        for method in service.list("method") {
            let [input, output] =
                [("client_streaming", "input_type"), ("server_streaming", "output_type")].map(
                    |(streams, of)| {
                        format!(
                            "{}{}",
                            if method.flag(streams) { "stream " } else { "" },
                            method.text(of)
                        )
                    },
                );
            let head = format!("rpc {} ({input}) returns ({output})", method.name());
            if self.options.of(method).is_empty() {
                self.line(format!("{head};"));
            } else {
                self.open(head);
                self.option_statements(method);
                self.close();
            }
        }
        self.close();
    }

    fn reserved(&mut self, holder: Node<'_>, excess: i32, max: i32) {
        let mut ranges = holder.list("reserved_range");
        let mut names =
            Vec::from_iter(holder.values("reserved_name").iter().filter_map(Value::as_str));
        self.sort(&mut ranges, |it| it.number("start"));
        self.sort(&mut names, |it| *it);
        let ranges = ranges.into_iter().map(|it| range(it, excess, max));
        ranges
            .chain(names.into_iter().map(quoted))
            .for_each(|it| self.line(format!("reserved {it};")));
        self.gap();
    }

    fn option_statements(&mut self, declaration: Node<'_>) {
        self.options.of(declaration).iter().for_each(|it| self.line(format!("option {it};")));
    }

    fn sort<T, K: Ord>(&self, items: &mut [T], key: impl FnMut(&T) -> K) {
        if self.order == Order::Sorted {
            items.sort_by_cached_key(key);
        }
    }

    fn line(&mut self, line: String) {
        self.text.extend([&"  ".repeat(self.depth), &line, "\n"]);
    }

    /// A blank line, unless there is nothing before it to set apart.
    fn gap(&mut self) {
        if !self.text.ends_with("\n\n") && !self.text.ends_with("{\n") {
            self.text.push('\n');
        }
    }

    fn open(&mut self, head: String) {
        self.line(head + " {");
        self.depth += 1;
    }

    fn close(&mut self) {
        self.depth -= 1;
        self.text.truncate(self.text.trim_end().len());
        if self.text.ends_with('{') {
            return self.text.push_str("}\n");
        }
        self.text.push('\n');
        self.line("}".to_owned());
    }
}

/// A range whose `end` is `excess` past its last number.
fn range(range: Node<'_>, excess: i32, max: i32) -> String {
    match (range.number("start"), range.number("end").saturating_sub(excess)) {
        (first, last) if first == last => first.to_string(),
        (first, last) if last >= max => format!("{first} to max"),
        (first, last) => format!("{first} to {last}"),
    }
}

fn type_name(field: Node<'_>) -> String {
    match (field.text("type_name"), Type::try_from(field.number("type"))) {
        ("", Ok(scalar)) => scalar.as_str_name().trim_start_matches("TYPE_").to_lowercase(),
        (name, _) => name.to_owned(),
    }
}

//! Finds librdkafka's tests in its source, since its runner cannot list them.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::suites::outside::Test;
use crate::suites::outside::brokers::Setup;

/// These run part by part: 0113 for its length, and the others so that parts of them can be excepted.
const IN_PARTS: [&str; 4] =
    ["0081_admin", "0113_cooperative_rebalance", WITH_LOGINS[0], WITH_LOGINS[1]];

/// These skip themselves unless they have to log in.
const WITH_LOGINS: [&str; 2] = ["0135_sasl_credentials", "0142_reauthentication"];

/// A test whose file has none of these is the same under both group protocols.
const SIGNS_OF_GROUPS: [&str; 3] = ["subscribe", "group", "commit"];

/// Every test that needs a broker, and whether it uses groups.
pub(super) fn tests(directory: &Path) -> Result<Vec<(Test, bool)>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory)? {
        files.push(entry?.file_name().to_string_lossy().into_owned());
    }
    let mut tests = Vec::new();
    for test in entries(&fs::read_to_string(directory.join("test.c"))?)? {
        let file = files.iter().find(|file| file.starts_with(number(&test.name)));
        let file = file.with_context(|| format!("{} has no file", test.name))?;
        let source = String::from_utf8_lossy(&fs::read(directory.join(file))?).into_owned();
        let uses_groups = SIGNS_OF_GROUPS.iter().any(|sign| source.contains(sign));
        if IN_PARTS.contains(&test.name.as_str()) {
            let names = parts(&source).into_iter().map(|part| format!("{}/{part}", test.name));
            tests.extend(names.map(|name| (Test { name, ..test }, uses_groups)));
        } else {
            tests.push((test, uses_groups));
        }
    }
    Ok(tests)
}

/// The four digits by which the runner is told what to run.
pub(super) fn number(name: &str) -> &str {
    name.split('_').next().unwrap_or(name)
}

/// Reads the runner's table. The entries that share a number and a setup can only run together,
/// so they are one test, with the name of the first.
fn entries(runner: &str) -> Result<Vec<Test>> {
    let (_, rest) = runner.split_once("struct test tests[] = {").context("test.c has no table")?;
    let (table, _) = rest.split_once("};").context("the table in test.c has no end")?;
    let mut tests = Vec::<Test>::new();
    for entry in table.split("_TEST(").skip(1) {
        let (name, flags) = entry.split_once(',').context("an entry in test.c has no flags")?;
        let brings_its_own = flags.contains("TEST_F_LOCAL") || name.ends_with("_mock");
        let setup = match flags.contains("\"noautocreate\"") {
            true => Setup::ThreeWithoutAutoCreation,
            false if WITH_LOGINS.contains(&name) => Setup::ThreeWithLogins,
            false if name == "0097_ssl_verify" => Setup::OneWithTls,
            false => Setup::Three,
        };
        let known = tests.iter().any(|it| number(&it.name) == number(name) && it.setup == setup);
        if !(brings_its_own || known || flags.contains("TEST_F_MANUAL")) {
            tests.push(Test { name: name.into(), setup });
        }
    }
    Ok(tests)
}

/// The functions that declare themselves sub-tests, but for those of the entry that needs no broker.
fn parts(source: &str) -> Vec<&str> {
    let local = source.split_once("_local(int argc").and_then(|(_, rest)| rest.split("\n}").next());
    let (mut function, mut parts) = ("", Vec::new());
    for line in source.lines() {
        if let Some((head, _)) = line.split_once('(') {
            if line.starts_with(char::is_alphabetic) {
                function = head.rsplit(' ').next().unwrap_or(head);
            } else if ["SUB_TEST", "SUB_TEST_QUICK"].contains(&head.trim()) {
                parts.push(function);
            }
        }
    }
    parts.retain(|part| !local.is_some_and(|body| body.contains(&format!(" {part}("))));
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_is_a_number_with_a_setup_that_needs_a_broker() {
        let runner = "struct test tests[] = { _TEST(01_a_local, TEST_F_LOCAL), _TEST(01_a,\n 0),
            _TEST(01_b, 0), _TEST(01_c, 0, .scenario = \"noautocreate\"), _TEST(02_d_mock, 0),
            _TEST(03_e, TEST_F_MANUAL), _TEST(04_f, 0), {NULL}}; _TEST(05_g, 0)";
        let found =
            Vec::from_iter(entries(runner).unwrap().into_iter().map(|it| (it.name, it.setup)));
        let (with, without) = (Setup::Three, Setup::ThreeWithoutAutoCreation);
        assert_eq!(found, [("01_a".into(), with), ("01_c".into(), without), ("04_f".into(), with)]);
    }

    #[test]
    fn a_part_is_a_function_that_declares_itself_one() {
        let source = "static void a(int x) {\n  SUB_TEST(\"\");\n  SUB_TEST_PASS();\n}\n\
                      static void helper() {\n}\nstatic void\nb() {\n  SUB_TEST_QUICK();\n}\n\
                      void c() {\n  SUB_TEST();\n}\nint main_local(int argc) {\n  c();\n}\n\
                      int main(int argc) {\n  a(1);\n  b();\n}\n";
        assert_eq!(parts(source), ["a", "b"]);
    }
}

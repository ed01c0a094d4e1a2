//! Settings in a Java properties file.

use java_properties::{LineContent, PropertiesIter};

/// One `name=value` of a file.
pub(super) struct Property {
    pub(super) line: usize,
    pub(super) name: String,
    pub(super) value: String,
}

/// The properties in order, or the line that cannot be read. The error quotes nothing from the
/// file, which may hold secrets.
pub(super) fn properties(contents: &[u8]) -> Result<Vec<Property>, String> {
    let mut properties = Vec::new();
    for line in PropertiesIter::new_with_encoding(contents, encoding_rs::UTF_8) {
        let line = line.map_err(|error| {
            let place = error.line_number().map_or("a line".into(), |line| format!("line {line}"));
            format!("{place} has a backslash that starts no valid escape: write \\\\ for one")
        })?;
        let number = line.line_number();
        if let LineContent::KVPair(name, value) = line.consume_content() {
            properties.push(Property { line: number, name, value });
        }
    }
    Ok(properties)
}

use super::*;

const CLEAN: &str = "bootstrap.servers=a:1,b:2\nclient.id=caf\u{e9}\ncompression.type=lz4\n";

/// The addresses, the client id, the other properties, and the names of those that are ignored.
fn read(bytes: &[u8]) -> Result<(Vec<Address>, String, Properties, Vec<String>)> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, bytes)?;
    let mut entries = Entries::load(file.path())?;
    let Interpreted { config, properties, .. } = interpret(None, &mut entries)?;
    Ok((config.bootstrap, config.client_id, properties, entries.ignored()))
}

fn refusal(text: impl AsRef<[u8]>) -> String {
    let message = format!("{:#}", read(text.as_ref()).unwrap_err());
    assert!(message.starts_with("cannot use the client properties in "), "{message}");
    message.split_once("\": ").unwrap().1.into()
}

#[test]
fn a_file_as_people_save_it_reads_as_a_clean_one() {
    let clean = read(CLEAN.as_bytes()).unwrap();
    assert_eq!((clean.0.len(), &*clean.1), (2, "caf\u{e9}"));
    assert_eq!(clean.2.compression, Some(Compression::Lz4));

    let typed = "# from C:\\users\\me\n\n  Metadata.Broker.List = a:1, \\ \n  b:2 \n\
                 client.id: caf\\u00e9\t\ncompression.codec LZ4\\";
    let windows = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
    let variants = [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        format!("client.id=old\n{windows}").into_bytes(),
        windows.into_bytes(),
        typed.into(),
        typed.replace('\n', "\r\n").into_bytes(),
        typed.replace('\n', "\r").into_bytes(),
        CLEAN.replace('=', "\u{a0}=\u{a0}").replace('\n', " \n \t\n").into_bytes(),
        [b"# caf\xe9\n", CLEAN.as_bytes()].concat(),
    ];
    for variant in variants {
        assert_eq!(read(&variant).unwrap(), clean, "{}", variant.escape_ascii());
    }
}

#[test]
fn a_value_in_another_encoding_is_refused_and_not_guessed() {
    assert_eq!(refusal(b"\nclient.id=caf\xe9"), "line 2 is not UTF-8; save the file as UTF-8");
}

#[test]
fn a_doubt_about_protection_is_refused() {
    assert!(refusal("security.protocol=TLS").contains("expected PLAINTEXT, SSL,"));
    assert!(refusal("security_protocol=SSL").contains("did you mean security.protocol"));
    let both = "bootstrap.servers=SSL://a:1\nsecurity.protocol=plaintext";
    assert!(refusal(both).ends_with("it is PLAINTEXT, but the address begins with SSL://"));
    let message = refusal("sasl.password=hunter2");
    assert!(message.contains("without security.protocol") && !message.contains("hunter2"));
}

#[test]
fn other_settings_are_named_and_stray_words_are_not() {
    let text = "security.protocol=PLAINTEXT\nsasl.password=half\nhunter.2\nretries=1";
    assert_eq!(read(text.as_bytes()).unwrap().3, ["sasl.password", "line 3", "retries"]);
}

#[test]
fn a_caller_with_properties_of_its_own_can_silence_the_report() {
    let mut entries = Entries::default();
    entries.set("Linger.ms ", "5");
    assert_eq!(entries.ignored(), ["linger.ms"]);
    entries.quiet();
    assert!(entries.ignored().is_empty());
}

#[test]
fn a_bad_value_is_named_with_its_line() {
    assert_eq!(read(b"request.timeout.ms=5s").unwrap().2.request_timeout.unwrap().as_secs(), 5);
    assert_eq!(
        refusal("\r\n\r\nrequest.timeout.ms=0"),
        "line 3: request.timeout.ms: expected milliseconds from 1 to 2147483647, not \"0\""
    );
}

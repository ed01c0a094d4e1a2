//! TLS for the tests' client, which has only a plain socket.

use std::io;

use klamm_certificates::Issued;
use klamm_tls::{Settings, Stores};
use tokio::net::TcpStream;

use super::Client;

impl Client {
    /// Connects to a node on 127.0.0.1 whose authority is in `trusted`, showing `own` if asked.
    ///
    /// A node's refusal of `own` comes after this, and closes the connection.
    pub(crate) fn over_tls(
        address: &str,
        trusted: &str,
        own: Option<&Issued>,
    ) -> io::Result<Client> {
        let given = |name: &str| match name {
            "ssl.ca.pem" => Some(trusted),
            "ssl.key.pem" => own.map(|own| &*own.key_pem),
            "ssl.certificate.pem" => own.map(|own| &*own.certificate_pem),
            _ => None,
        };
        let connector = Stores::open(Settings::read(given).unwrap()).unwrap().connector();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let mut far = runtime.block_on(async {
            connector.connect("127.0.0.1", TcpStream::connect(address).await?).await
        })?;

        let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
        let client = Client::connect(&listener.local_addr()?.to_string());
        let (near, _) = listener.accept()?;
        near.set_nonblocking(true)?;
        std::thread::spawn(move || {
            runtime.block_on(async {
                tokio::io::copy_bidirectional(&mut TcpStream::from_std(near)?, &mut far).await
            })
        });
        Ok(client)
    }
}

//! Reads keys and certificates from JKS, PKCS12 and PEM. The content tells which, whatever the declared type.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use ballast_formats::text::{self, ReadError};
use ballast_formats::units::Bytes;
use bytes::Buf;
use openssl::error::ErrorStack;
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::provider::Provider;
use openssl::x509::X509;

use super::error::{Flaw, Problem, SettingError};
use super::settings::Setting;

/// Java's own store of every public CA takes a twentieth of this.
const LARGEST_STORE: Bytes = Bytes::mib(4);
const JKS_MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];
const JCEKS_MAGIC: [u8; 4] = [0xce; 4];

#[derive(Clone)]
pub(super) enum Source {
    File(Setting),
    Inline(Setting),
}

#[derive(Default)]
pub(super) struct Contents {
    pub(super) key: Option<PKey<Private>>,
    /// A key's own certificate comes first.
    pub(super) certificates: Vec<X509>,
}

#[derive(Clone, Copy)]
pub(super) enum Wanted<'a> {
    Certificates,
    Key { password: Option<&'a str> },
}

impl Source {
    pub(super) fn setting(&self) -> &Setting {
        let (Self::File(setting) | Self::Inline(setting)) = self;
        setting
    }

    pub(super) fn path(&self) -> Option<&Path> {
        matches!(self, Self::File(_)).then(|| Path::new(self.setting().text()))
    }

    /// When a file, or anything in a folder, last changed. A pipe has no such time.
    pub(super) fn modified(path: &Path) -> Option<SystemTime> {
        let of = |path: &Path| path.metadata().ok().filter(|it| it.is_file() || it.is_dir())?.modified().ok();
        files_in(path).unwrap_or_default().iter().filter_map(|file| of(file)).chain(of(path)).max()
    }

    pub(super) fn open(&self, password: Option<&Setting>, wanted: Wanted<'_>) -> Result<Contents, SettingError> {
        let setting = self.setting();
        let bytes = match self.path() {
            None => setting.text().into(),
            Some(path) if path.is_dir() && matches!(wanted, Wanted::Certificates) => {
                return certificates_in(path).map_err(|cause| setting.fault(Problem::Unreadable(cause)));
            }
            Some(path) => text::read_bytes(path, LARGEST_STORE).map_err(|error| match error {
                ReadError::Io { cause, .. } => setting.fault(Problem::Unreadable(cause)),
                _ => setting.fault(Problem::TooLarge(LARGEST_STORE)),
            })?,
        };
        parse(&bytes, password.map(Setting::text), wanted).map_err(|flaw| setting.fault(Problem::Store(flaw)))
    }
}

fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    Ok(folder.read_dir()?.flatten().map(|entry| entry.path()).filter(|path| path.is_file()).collect())
}

/// Such a folder may also hold revocation lists, keys and notes, and has most certificates under several names.
fn certificates_in(folder: &Path) -> io::Result<Contents> {
    let read = |file: &PathBuf| X509::stack_from_pem(&text::read_bytes(file, LARGEST_STORE).ok()?).ok();
    let mut certificates: Vec<X509> = files_in(folder)?.iter().filter_map(read).flatten().collect();
    certificates.sort();
    certificates.dedup();
    Ok(Contents { key: None, certificates })
}

fn parse(bytes: &[u8], password: Option<&str>, wanted: Wanted<'_>) -> Result<Contents, Flaw> {
    if bytes.starts_with(&JKS_MAGIC) {
        java_store(bytes, password, wanted)
    } else if bytes.starts_with(&JCEKS_MAGIC) {
        Err(Flaw::Jceks)
    } else if let Ok(store) = Pkcs12::from_der(bytes) {
        pkcs12(&store, password)
    } else if let Ok(certificate) = X509::from_der(bytes) {
        Ok(Contents { key: None, certificates: vec![certificate] })
    } else {
        pem(&String::from_utf8_lossy(bytes).replace('\0', ""), wanted)
    }
}

/// Java 8 encrypted with ciphers that OpenSSL loads only on demand.
fn with_old_ciphers<T>(decrypt: impl Fn() -> Result<T, ErrorStack>) -> Result<T, ErrorStack> {
    static LEGACY: LazyLock<Option<Provider>> = LazyLock::new(|| Provider::try_load(None, "legacy", true).ok());
    decrypt().or_else(|error| if LEGACY.is_some() { decrypt() } else { Err(error) })
}

fn pkcs12(store: &Pkcs12, password: Option<&str>) -> Result<Contents, Flaw> {
    let password = without_nul(password).ok_or(Flaw::StorePassword)?;
    let parsed = with_old_ciphers(|| store.parse2(password)).map_err(|_| Flaw::StorePassword)?;
    let certificates = parsed.cert.into_iter().chain(parsed.ca.into_iter().flatten()).collect();
    Ok(Contents { key: parsed.pkey, certificates })
}

/// The `openssl` crate panics on a password that is no C string.
fn without_nul(password: Option<&str>) -> Option<&str> {
    Some(password.unwrap_or_default()).filter(|password| !password.contains('\0'))
}

/// A properties file joins continued lines, so blocks are found by their markers and not by their line breaks.
fn pem(text: &str, wanted: Wanted<'_>) -> Result<Contents, Flaw> {
    let mut contents = Contents::default();
    let mut blocks = text.split("-----BEGIN ").skip(1).peekable();
    blocks.peek().ok_or(Flaw::Format)?;
    for block in blocks {
        let (label, rest) = block.split_once("-----").ok_or(Flaw::Damaged)?;
        let (body, _) = rest.split_once("-----END ").ok_or(Flaw::Damaged)?;
        let block = format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", pem_body(body));
        match wanted {
            _ if label.ends_with("CERTIFICATE") => {
                contents.certificates.push(X509::from_pem(block.as_bytes()).map_err(|_| Flaw::Damaged)?);
            }
            Wanted::Key { password } if label.ends_with("PRIVATE KEY") => {
                // With no password at all, OpenSSL would ask on the terminal.
                let password = without_nul(password).ok_or(Flaw::KeyPassword)?.as_bytes();
                let key = with_old_ciphers(|| PKey::private_key_from_pem_passphrase(block.as_bytes(), password));
                let flaw = if block.contains("ENCRYPTED") { Flaw::KeyPassword } else { Flaw::Damaged };
                if contents.key.replace(key.map_err(|_| flaw)?).is_some() {
                    return Err(Flaw::SeveralKeys);
                }
            }
            _ => {}
        }
    }
    Ok(contents)
}

fn pem_body(body: &str) -> String {
    // The headers of OpenSSL's older encrypted keys need their lines as they are.
    if body.contains("Proc-Type:") {
        return body.trim().to_owned();
    }
    let letters: Vec<char> = body.chars().filter(|letter| !letter.is_whitespace()).collect();
    letters.chunks(64).map(String::from_iter).collect::<Vec<_>>().join("\n")
}

/// As in Java, certificates can be read without the password.
fn java_store(bytes: &[u8], password: Option<&str>, wanted: Wanted<'_>) -> Result<Contents, Flaw> {
    let utf16 = |password: &str| password.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>();
    let (body, digest) = bytes.split_last_chunk::<20>().ok_or(Flaw::Damaged)?;
    let entries = java_entries(body).ok_or(Flaw::Damaged)?;
    let opens = |password| openssl::sha::sha1(&[&utf16(password), &b"Mighty Aphrodite"[..], body].concat()) == *digest;
    if password.is_some_and(|password| !opens(password)) {
        return Err(Flaw::StorePassword);
    }
    let Wanted::Key { password: key_password } = wanted else {
        let certificates = entries.into_iter().filter_map(|entry| entry.chain.into_iter().next()).collect();
        return Ok(Contents { key: None, certificates });
    };
    let password = password.ok_or(Flaw::StorePassword)?;
    let mut keys = entries.into_iter().filter_map(|entry| Some((entry.sealed_key?, entry.chain)));
    let Some((sealed, certificates)) = keys.next() else { return Ok(Contents::default()) };
    if keys.next().is_some() {
        return Err(Flaw::SeveralKeys);
    }
    let der = jks::keyprotector::decrypt(sealed, &utf16(key_password.unwrap_or(password)), <[u8]>::to_vec);
    let key = PKey::private_key_from_pkcs8(&der.map_err(|_| Flaw::KeyPassword)?).map_err(|_| Flaw::Damaged)?;
    Ok(Contents { key: Some(key), certificates })
}

struct JavaEntry<'a> {
    sealed_key: Option<&'a [u8]>,
    chain: Vec<X509>,
}

/// The `jks` crate's own reader allocates whatever a damaged count claims, which ends the program.
fn java_entries(body: &[u8]) -> Option<Vec<JavaEntry<'_>>> {
    const KEY_TAG: u32 = 1;
    const DATE_BYTES: usize = 8;
    fn field<'a>(rest: &mut &'a [u8], length_bytes: usize) -> Option<&'a [u8]> {
        let length = usize::try_from(rest.try_get_uint(length_bytes).ok()?).ok()?;
        rest.split_off(..length)
    }
    let rest = &mut body.get(JKS_MAGIC.len()..)?;
    let names_types = rest.try_get_u32().ok()? > 1;
    let mut entries = Vec::new();
    for _ in 0..rest.try_get_u32().ok()? {
        let (tag, _alias, _date) = (rest.try_get_u32().ok()?, field(rest, 2)?, rest.split_off(..DATE_BYTES)?);
        let (sealed_key, count) =
            if tag == KEY_TAG { (Some(field(rest, 4)?), rest.try_get_u32().ok()?) } else { (None, 1) };
        let certificate = |_| {
            if names_types {
                field(rest, 2)?;
            }
            X509::from_der(field(rest, 4)?).ok()
        };
        entries.push(JavaEntry { sealed_key, chain: (0..count).map(certificate).collect::<Option<_>>()? });
    }
    rest.is_empty().then_some(entries)
}

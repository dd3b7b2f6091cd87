//! Seeded properties of the parsers: what is written in any allowed way reads back the same.

use std::path::Path;
use std::time::Duration;

use ballast_formats::folder::FolderName;
use ballast_formats::properties::Properties;
use ballast_formats::units::{Bytes, Rate, parse_duration};
use fastrand::Rng;

fn seeds() -> impl Iterator<Item = (u64, Rng)> {
    (0..500).map(|seed| (seed, Rng::with_seed(seed)))
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn text_of(rng: &mut Rng, alphabet: &str) -> String {
    let alphabet: Vec<char> = alphabet.chars().collect();
    (0..rng.usize(1..12)).map(|_| pick(rng, &alphabet)).collect()
}

#[test]
fn a_size_a_rate_and_a_duration_are_their_numbers_times_their_units() {
    for (seed, mut rng) in seeds() {
        let (unit, bytes) = pick(&mut rng, &[("B", 1), ("kB", 1000), ("mib", 1 << 20), ("GB", 1_000_000_000)]);
        let count = rng.u64(1..1_000_000);
        let size = format!("{count}{}{unit}", pick(&mut rng, &["", " "]));
        assert_eq!(size.parse(), Ok(Bytes(count * bytes)), "seed {seed}");
        assert_eq!(format!("{size}/s").parse(), Ok(Rate(count * bytes)), "seed {seed}");
        assert!(format!("-{size}").parse::<Bytes>().is_err(), "seed {seed}");
        let [days, minutes, seconds] = [(); 3].map(|()| rng.u64(..1000));
        let expected = Duration::from_secs(days * 86_400 + minutes * 60 + seconds);
        assert_eq!(parse_duration(&format!("{days}d{minutes}m {seconds}s")), Ok(expected), "seed {seed}");
    }
}

#[test]
fn any_legal_topic_is_found_in_its_folders_names() {
    for (seed, mut rng) in seeds() {
        let topic = &(text_of(&mut rng, "aZ09._-") + pick(&mut rng, &["", "-delete", "-0.a-future"]));
        let (partition, id) = (rng.i32(0..), rng.u128(..));
        let name = |suffix| format!("{topic}-{partition}.{id:032x}-{suffix}");
        let live = format!("{topic}-{partition}");
        assert_eq!(FolderName::parse(&live), FolderName::Partition { topic, partition }, "seed {seed}");
        assert_eq!(FolderName::parse(&name("future")), FolderName::Future { topic, partition }, "seed {seed}");
        assert_eq!(FolderName::parse(&name("delete")), FolderName::Delete, "seed {seed}");
        assert_eq!(FolderName::parse(&name("stray")), FolderName::Stray, "seed {seed}");
    }
}

fn escaped(rng: &mut Rng, value: &str) -> String {
    let spell = |letter: char| match (rng.u8(..4), letter) {
        (0, _) => letter.encode_utf16(&mut [0; 2]).iter().map(|half| format!("\\u{half:04X}")).collect(),
        (_, '\\' | ' ') => format!("\\{letter}"),
        (1, _) => format!("\\\n  {letter}"),
        _ => letter.to_string(),
    };
    value.chars().map(spell).collect()
}

#[test]
fn any_value_reads_back_however_it_is_escaped_and_saved() {
    for (seed, mut rng) in seeds() {
        let value = format!("x{}x", text_of(&mut rng, "uD8 \\=:#!$@ä東😀"));
        let above = pick(&mut rng, &["", "\n\n", "# C:\\users\n", "! key=1\n"]);
        let (separator, below) = (pick(&mut rng, &["=", " : ", "\t", " "]), pick(&mut rng, &["", "\n"]));
        let text = format!("{above}key{separator}{}{below}", escaped(&mut rng, &value));
        let text = text.replace('\n', pick(&mut rng, &["\n", "\r\n", "\r"]));
        let marked = format!("\u{feff}{text}");
        let bytes = match rng.u8(..4) {
            0 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            1 => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            2 => marked.into_bytes(),
            // Without a mark a file is Latin-1.
            _ => text.chars().map(u8::try_from).collect::<Result<_, _>>().unwrap_or(marked.into_bytes()),
        };
        let properties = Properties::parse(&bytes, Path::new("a")).unwrap();
        assert_eq!(properties.keys().collect::<Vec<_>>(), ["key"], "seed {seed}");
        let read = properties.get("key").unwrap();
        assert_eq!((read.value, read.line), (&*value, 1 + above.matches('\n').count()), "seed {seed}");
    }
}

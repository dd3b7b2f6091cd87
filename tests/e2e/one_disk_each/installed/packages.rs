//! What `deploy/package` makes of the programs under test, unpacked outside the checkout.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use ballast_tests::{Program, Run};
use tempfile::TempDir;

use super::{TOP, lease, settle_a_full_disk};

const NAMES: [&str; 2] = ["ballast", "ballast-agent"];

/// Both packages' files in `root`, and each one's control files in a folder of its name.
struct Unpacked(TempDir);

impl Unpacked {
    fn new() -> Result<Self> {
        let unpacked = Self(tempfile::tempdir()?);
        let (folder, built) = (unpacked.0.path(), Program::Ballast.path()?);
        let mut package = Command::new(format!("{TOP}/deploy/package"));
        package.args(["--uncompressed", "--output", ".", "--programs"]).arg(built.parent().context("no folder")?);
        let files = package.current_dir(folder).succeed()?.stdout;
        assert_eq!(files.lines().count(), NAMES.len(), "{files}");
        for (name, file) in NAMES.iter().zip(files.lines()) {
            Command::new("dpkg-deb").args(["--extract", file, "root"]).current_dir(folder).succeed()?;
            Command::new("dpkg-deb").args(["--control", file, name]).current_dir(folder).succeed()?;
        }
        Ok(unpacked)
    }

    fn path(&self, installed: &str) -> PathBuf {
        self.0.path().join("root").join(installed.trim_start_matches('/'))
    }

    fn control(&self, package: &str, file: &str) -> Result<String> {
        Ok(fs::read_to_string(self.0.path().join(package).join(file))?)
    }

    fn depends(&self, package: &str) -> Result<Vec<String>> {
        let control = self.control(package, "control")?;
        let list = control.lines().find_map(|line| line.strip_prefix("Depends: ")).context("it has no Depends")?;
        Ok(list.split(", ").filter_map(|entry| entry.split(' ').next()).map(String::from).collect())
    }

    /// What bash offers for the last word.
    fn complete(&self, line: &str) -> Result<Vec<String>> {
        const TAB: &str = r#"source "$1"; shift
            COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
            read -r registration < <(complete -p "$1"); function=${registration#*-F }
            "${function%% *}" "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}""#;
        let words: Vec<_> = line.split(' ').collect();
        let script = self.path("usr/share/bash-completion/completions").join(words[0]);
        Command::new("bash").arg("-n").arg(&script).succeed()?;
        let offered = Command::new("bash").args(["-c", TAB, "bash"]).arg(script).args(words).succeed()?.stdout;
        Ok(offered.split_whitespace().map(String::from).collect())
    }
}

/// One test, since each would have to build the packages again.
#[test]
fn the_packages_are_whole_and_their_programs_settle_a_full_disk() -> Result<()> {
    let unpacked = Unpacked::new()?;
    has_configuration_and_docs(&unpacked)?;
    has_units_that_run_its_programs_and_are_not_enabled(&unpacked)?;
    has_completions(&unpacked)?;
    NAMES.iter().try_for_each(|name| has_man_pages(&unpacked, &[name]))?;
    depends_on_the_libraries_that_it_links(&unpacked)?;

    let cluster = lease()?;
    Program::installed_in(&unpacked.path("usr/bin"), || settle_a_full_disk(&cluster))
}

fn has_configuration_and_docs(unpacked: &Unpacked) -> Result<()> {
    for (package, file, source) in [
        ("ballast", "/etc/ballast/ballast.toml", "ballast.toml"),
        ("ballast-agent", "/etc/default/ballast-agent", "ballast-agent.env"),
    ] {
        assert!(unpacked.control(package, "conffiles")?.lines().any(|line| line == file), "{file}");
        assert_eq!(fs::read(unpacked.path(file))?, fs::read(format!("{TOP}/deploy/{source}"))?);
        for doc in ["README.md", "docs/install.md", "examples/alerts.yml", "docs/../deploy/ballast.toml"] {
            assert!(unpacked.path(&format!("usr/share/doc/{package}/{doc}")).is_file(), "{doc}");
        }
    }
    Ok(())
}

fn has_units_that_run_its_programs_and_are_not_enabled(unpacked: &Unpacked) -> Result<()> {
    let units = unpacked.path("usr/lib/systemd/system");
    for unit in ["ballast.service", "ballast-run.service", "ballast-agent.service"] {
        let text = fs::read_to_string(units.join(unit))?;
        let start = text.lines().find_map(|line| line.strip_prefix("ExecStart=")).context("it starts nothing")?;
        assert!(start.starts_with("/usr/bin/"), "{start}");
        for path in start.split(' ').filter(|word| word.starts_with("/usr/") || word.starts_with("/etc/")) {
            assert!(unpacked.path(path).is_file(), "{unit} needs {path}");
        }
    }
    assert!(units.join("ballast-run.timer").is_file());
    assert_eq!(fs::read_dir(units)?.count(), 4, "a folder of links would enable one");
    assert!(!unpacked.path("etc/systemd").exists());
    Ok(())
}

fn has_completions(unpacked: &Unpacked) -> Result<()> {
    assert_eq!(unpacked.complete("ballast canc")?, ["cancel"]);
    assert_eq!(unpacked.complete("ballast plan drain --boot")?, ["--bootstrap-server"]);
    assert_eq!(unpacked.complete("ballast completions z")?, ["zsh"]);
    assert_eq!(unpacked.complete("ballast-agent scan --server")?, ["--server-properties"]);
    for hidden in ["ballast man", "ballast-agent man"] {
        assert_eq!(unpacked.complete(hidden)?, [""; 0]);
    }
    for name in NAMES {
        let zsh = fs::read_to_string(unpacked.path(&format!("usr/share/zsh/vendor-completions/_{name}")))?;
        assert!(zsh.starts_with(&format!("#compdef {name}\n")));
        let fish = fs::read_to_string(unpacked.path(&format!("usr/share/fish/vendor_completions.d/{name}.fish")))?;
        assert!(fish.contains(&format!("complete -c {name} ")));
    }
    Ok(())
}

/// For that command and all below it, with every flag that it offers.
fn has_man_pages(unpacked: &Unpacked, words: &[&str]) -> Result<()> {
    let page = man_page(&unpacked.path(&format!("usr/share/man/man1/{}.1.gz", words.join("-"))))?;
    let offered = unpacked.complete(&format!("{} ", words.join(" ")))?;
    assert!(offered.iter().any(|word| word == "--help"), "{words:?}: {offered:?}");
    let takes_commands = page.contains("SUBCOMMANDS");
    for word in &offered {
        if word.starts_with('-') {
            assert!(page.contains(word), "{word} is not in:\n{page}");
        } else if takes_commands {
            has_man_pages(unpacked, &[words, &[word.as_str()]].concat())?;
        }
    }
    assert!(takes_commands || words.len() > 1, "{page}");
    Ok(())
}

fn man_page(file: &Path) -> Result<String> {
    const SHOW: &str = r#"set -o pipefail; gzip -dc "$1" | groff -k -man -ww -Tascii -P-cbou"#;
    let shown = Command::new("bash").args(["-c", SHOW, "bash"]).arg(file).succeed()?;
    assert_eq!(shown.stderr, "", "{}", file.display());
    Ok(shown.stdout)
}

fn depends_on_the_libraries_that_it_links(unpacked: &Unpacked) -> Result<()> {
    let (ballast, agent) = (unpacked.depends("ballast")?, unpacked.depends("ballast-agent")?);
    for library in ["libssl", "libsasl2", "libgssapi-krb5"] {
        assert!(ballast.iter().any(|package| package.starts_with(library)), "{ballast:?}");
    }
    assert_eq!(agent, ["libc6", "libgcc-s1"]);
    Ok(())
}

/// Its package's dependencies would not show one that is linked statically.
#[test]
fn the_agent_is_built_without_a_kafka_library() -> Result<()> {
    let mut tree = Command::new(env!("CARGO"));
    tree.args(["tree", "--frozen", "--package=ballast-agent", "--edges=normal", "--prefix=none"]).current_dir(TOP);
    let tree = tree.succeed()?.stdout;
    let crates: Vec<_> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(crates.contains(&"tonic") && !crates.iter().any(|name| name.contains("kafka")), "{tree}");
    Ok(())
}

#[test]
fn completions_and_man_pages_need_no_sound_configuration() -> Result<()> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("broken.toml"), "tolerance = [")?;
    for (program, name) in [Program::Ballast, Program::Agent].into_iter().zip(NAMES) {
        for config in ["broken.toml", "missing.toml"] {
            let run = |arguments: [&str; 2]| {
                let settings = [("BALLAST_CONFIG", config), ("BALLAST_HARD_LIMIT", "high")];
                program.command()?.args(arguments).envs(settings).current_dir(&folder).finish()
            };
            assert!(run(["completions", "bash"])?.exited_with(0)?.stdout.contains("complete -F"));
            run(["man-pages", "man"])?.exited_with(0)?;
            fs::remove_file(folder.path().join(format!("man/{name}.1")))?;
            assert!(run(["completions", "csh"])?.exited_with(2)?.stderr.contains("bash, zsh, fish"));
            assert!(run(["man-pages", "broken.toml"])?.exited_with(1)?.stderr.contains("cannot write man pages"));
        }
    }
    Ok(())
}

//! The man pages.

use std::path::Path;
use std::{fs, io};

use clap::Command;
use clap_mangen::Man;

pub(crate) fn write_pages(program: Command, folder: &Path) -> io::Result<()> {
    let mut program = program.disable_help_subcommand(true);
    program.build();
    fs::create_dir_all(folder)?;
    write_family(&program, &program, folder)
}

fn write_family(program: &Command, command: &Command, folder: &Path) -> io::Result<()> {
    let name = command.get_display_name().unwrap_or(command.get_name());
    fs::write(folder.join(format!("{name}.1")), page(program, command, name)?)?;
    let mut visible = command.get_subcommands().filter(|command| !command.is_hide_set());
    visible.try_for_each(|command| write_family(program, command, folder))
}

fn page(program: &Command, command: &Command, name: &str) -> io::Result<String> {
    // The generator's own synopsis lists every flag, and none with its value.
    let usage = command.clone().render_usage().to_string();
    let usage: Vec<_> = usage.trim_start_matches("Usage:").lines().map(str::trim).collect();
    let mut generated = Vec::new();
    Man::new(command.clone().override_usage(usage.join("\n"))).render(&mut generated)?;
    let (program_name, version) = (program.get_name(), program.get_version().unwrap_or_default());
    let restyle = |line: &str| match line {
        // Neither hyphenated nor justified, so that a flag can be searched for and copied.
        title if title.starts_with(".TH ") => {
            format!(".TH {} 1 \"\" \"Ballast {version}\" \"Ballast Manual\"\n.nh\n.ad l\n", name.to_uppercase())
        }
        ".SH EXTRA" => ".SH NOTES\n".to_owned(),
        line => format!("{line}\n"),
    };
    let body: String = String::from_utf8_lossy(&generated).lines().map(restyle).collect();
    let parent = if name == program_name { String::new() } else { format!(".BR {program_name} (1),\n") };
    Ok(format!("{body}.SH \"SEE ALSO\"\n{parent}.I /usr/share/doc/{program_name}/README.md\n"))
}

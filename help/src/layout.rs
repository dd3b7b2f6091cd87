//! Lays a command's help out.

use clap::Command;

/// A heading, and the long names of its flags in the order shown.
pub type Group<'a> = (&'static str, &'a [&'static str]);

/// Flags that no group names are the command's own, and come first.
pub fn grouped(command: Command, groups: &[Group<'_>]) -> Command {
    let mut command = command.mut_args(|flag| flag.help_heading(None));
    let places = groups.iter().flat_map(|&(heading, names)| names.iter().map(move |&name| (heading, name)));
    for (order, (heading, name)) in places.enumerate() {
        let id = command.get_arguments().find(|flag| flag.get_long() == Some(name)).map(|flag| flag.get_id().clone());
        if let Some(id) = id {
            // This also moves the flag to the end, and headings are shown in the order of their first flags.
            command = command.mut_arg(id, |flag| flag.help_heading(heading).display_order(order));
        }
    }
    command
}

/// How a command's help ends. `statuses` are those beyond the 0, 1 and 2 that every command has.
pub fn footer(examples: &[&str], statuses: &[(u8, &str)]) -> String {
    let statuses: String = statuses.iter().map(|(status, meaning)| format!("\n  {status} {meaning}")).collect();
    let examples = examples.join("\n  ");
    format!("Exit status:\n  0 done, 1 failed, 2 bad usage or input{statuses}\n\nExamples:\n  {examples}")
}

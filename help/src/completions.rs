//! The completion scripts.

use clap::{Arg, Command};

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

pub(crate) fn script(mut program: Command, shell: Shell) -> String {
    let shell = match shell {
        Shell::Bash => clap_complete::Shell::Bash,
        Shell::Zsh => clap_complete::Shell::Zsh,
        Shell::Fish => clap_complete::Shell::Fish,
    };
    program = program.disable_help_subcommand(true);
    program.build();
    let (name, mut script) = (program.get_name(), Vec::new());
    clap_complete::generate(shell, &mut visible(&program), name, &mut script);
    let script = String::from_utf8_lossy(&script);
    // For bash, the generator spells a hyphen in the program's name in two ways, and then completes no command's flags.
    script.replace(&name.replace('-', "__subcmd__"), &name.replace('-', "__"))
}

/// The generator offers hidden commands and flags too, and some flags are hidden because their command refuses them.
/// Clap cannot remove either, so this copies the rest.
fn visible(command: &Command) -> Command {
    Command::new(lasting(command.get_name()))
        .about(command.get_about().cloned().unwrap_or_default())
        .disable_help_flag(true)
        .disable_help_subcommand(true)
        .version(env!("CARGO_PKG_VERSION"))
        .disable_version_flag(true)
        .args(command.get_arguments().filter(|flag| !flag.is_hide_set()).map(alone))
        .subcommands(command.get_subcommands().filter(|command| !command.is_hide_set()).map(visible))
}

/// Without its ties to other flags, which may be hidden.
fn alone(flag: &Arg) -> Arg {
    let copy = Arg::new(flag.get_id().clone())
        .short(flag.get_short())
        .long(flag.get_long().map(lasting))
        .help(flag.get_help().cloned().unwrap_or_default())
        .action(flag.get_action().clone());
    if !flag.get_action().takes_values() {
        return copy;
    }
    copy.value_names(flag.get_value_names().unwrap_or_default())
        .num_args(flag.get_num_args().unwrap_or_default())
        .value_parser(flag.get_value_parser().clone())
        .value_hint(flag.get_value_hint())
}

/// Clap keeps names for the life of the process, which ends once the script is printed.
fn lasting(name: &str) -> &'static str {
    name.to_owned().leak()
}

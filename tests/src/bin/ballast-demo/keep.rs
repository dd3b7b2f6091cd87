//! `--keep`. A cluster dies with the process that started it, so a second process runs the demo and stays, while the
//! first gives the shell back.

use std::fs::File;
use std::io::{self, Read};
use std::process::{self, Command, ExitCode};
use std::{env, thread};

use anyhow::Result;
use ballast_formats::text::shell_word;
use ballast_tests::Tool;

use crate::tour::{Demo, heading, say};

pub(crate) const OWNER_FLAG: &str = "--own-cluster";

/// Returns when the owner has shown the demo, or has failed.
pub(crate) fn run_owner() -> Result<ExitCode> {
    // The owner reads nothing, so its standard input can carry the word that it is done.
    let (mut done, tell) = io::pipe()?;
    let mut owner = Command::new(env::current_exe()?).arg(OWNER_FLAG).stdin(tell).spawn()?;
    if done.read_exact(&mut [0]).is_ok() {
        return Ok(ExitCode::SUCCESS);
    }
    owner.wait()?;
    Ok(ExitCode::FAILURE)
}

/// Says what to try, lets go of the terminal, and keeps the cluster until killed.
pub(crate) fn stay(demo: &Demo) -> Result<ExitCode> {
    suggest(demo)?;
    rustix::process::setsid()?;
    let nowhere = File::options().write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdout(&nowhere)?;
    rustix::stdio::dup2_stderr(&nowhere)?;
    rustix::io::write(io::stdin(), b"\n")?;
    loop {
        thread::park();
    }
}

fn suggest(demo: &Demo) -> Result<()> {
    let bin = shell_word(&demo.cluster.install_commands()?.to_string_lossy());
    let server = format!("--bootstrap-server={}", demo.cluster.bootstrap_server());
    let flags = demo.flags.chunks(2).map(|pair| pair.join(" ")).collect::<Vec<_>>().join("\n    ");
    heading("The cluster is still running. In bash or zsh, try:")?;
    let state = shell_word(&demo.cluster.state_dir().to_string_lossy());
    say(&format!("  PATH={bin}:$PATH\n  export STATE_DIRECTORY={state}\n  demo=({server}\n    {flags})\n"))?;
    say("  ballast status \"${demo[@]}\"")?;
    say("  ballast plan --tolerance 2 -o plan.json \"${demo[@]}\"")?;
    say("  ballast apply plan.json --throttle 1MiB/s \"${demo[@]}\"")?;
    say("  ballast snapshot -o snapshot.json \"${demo[@]}\"")?;
    say(&format!("  {} --describe {server}", Tool::TOPICS.script))?;
    say(&format!("\nTo stop it and remove its files:\n\n  kill {}", process::id()))
}

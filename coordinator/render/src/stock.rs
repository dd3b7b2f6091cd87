//! The commands that run a plan: Ballast's, and then those of Kafka's own tool, with the traps that this plan would meet.

use std::path::{Path, PathBuf};

use ballast_formats::text::shell_word;
use ballast_model::Options;
use ballast_model::PlanKind;
use serde_json::{Value, json};

use crate::CommandFlags;
use crate::command_flags::{CLIENT_FILE, SERVER};
use crate::command_line::{CommandLine, SOME_SERVER};
use crate::layout::{Style, count, paragraphs, section};
use crate::verdict::Judged;

const TOOL: &str = "kafka-reassign-partitions.sh";
/// Stands in until the plan is saved.
const SOME_FILE: &str = "plan.json";

/// Where a plan was written, and how to reach its cluster.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct PlanFiles {
    /// None; the plan; or the plan and a file for each later wave.
    pub written: Vec<PathBuf>,
    pub flags: CommandFlags,
}

struct Commands {
    execute: CommandLine,
    watch: CommandLine,
    clear_throttles: CommandLine,
}

/// `next_step` follows Ballast's own command.
pub(crate) fn text(judged: Judged<'_>, files: &PlanFiles, next_step: String, style: Style) -> String {
    if judged.verdict.has_errors() {
        return String::new();
    }
    let first = files.written.first();
    if judged.plan.is_empty() {
        let written = first.map(|path| style.wrap("", &format!("Wrote {}, with no moves.", word(path))));
        return paragraphs([written.unwrap_or_default(), next_step]);
    }
    let file = first.map_or(Path::new(SOME_FILE), PathBuf::as_path);
    let title = if judged.verdict.copies.is_empty() { "To run it" } else { "To run it, throttled and guarded" };
    let address = missing_address(files).map(|note| style.wrap("  ", &note)).unwrap_or_default();
    paragraphs([
        style.wrap("", &written(judged, files)),
        section(style, title, &(apply(judged, files, file).lines("  ", style) + &address)),
        next_step,
        with_the_tool(judged, files, style),
    ])
}

/// On one line. None if the plan must not be run, is empty, or is in no file.
pub(crate) fn apply_line(judged: Judged<'_>, files: &PlanFiles) -> Option<String> {
    let file = files.written.first().filter(|_| !judged.verdict.has_errors() && !judged.plan.is_empty())?;
    Some(apply(judged, files, file).line())
}

pub(crate) fn missing_address(files: &PlanFiles) -> Option<String> {
    let note = || format!("A snapshot holds no address, so put a broker's in place of {SOME_SERVER}.");
    files.flags.value(SERVER).is_none().then(note)
}

/// What a plan says of an outage that it does not repair.
pub(crate) fn about_outage(judged: Judged<'_>, files: &PlanFiles, style: Style) -> String {
    if judged.job() == Some(PlanKind::Repair) || judged.outage().is_none() {
        return String::new();
    }
    let status = CommandLine::new(&["ballast", "status"]).reading(&files.flags);
    section(style, "To see the outage's cause and cure", &status.lines("  ", style))
}

fn with_the_tool(judged: Judged<'_>, files: &PlanFiles, style: Style) -> String {
    let runnable = files.written.get(usize::from(judged.all_moves_wait())..).unwrap_or_default();
    if judged.plan.waves.is_empty() {
        return style.wrap("", "Kafka's own tool makes no cut, so it cannot run this plan.");
    }
    if judged.all_moves_wait() && runnable.is_empty() {
        let text = "Kafka's own tool makes no cut, and finds nothing to run in this plan, since every move waits for \
                    one. --split-waves writes files that it can run, copying each partition in full.";
        return style.wrap("", text);
    }
    if judged.job().is_some_and(PlanKind::only_reorders) {
        let text = "Kafka's own reassignment tool would reorder the lists, but it runs no election, so no leader would \
                    change. After it, this elects the preferred leaders of all topics:";
        return style.wrap("", text) + &election(files).lines("  ", style);
    }
    if judged.has_stuck() && judged.verdict.copies.is_empty() {
        return style.wrap("", "Kafka's own tool runs no election, so it cannot run this plan.");
    }
    if has_dead_replica(judged) {
        let text = "Kafka's own tool cannot throttle this plan: with a replica on a dead broker, its --throttle times \
                    out, starts nothing and leaves throttles behind. Without --throttle it copies at full speed.";
        return style.wrap("", text);
    }
    let commands = Commands::new(judged, files, runnable.first().map_or(Path::new(SOME_FILE), PathBuf::as_path));
    let step = |lead, text, command: &CommandLine| style.wrap(lead, text) + &command.lines("       ", style);
    let elect = |lead| step(lead, "Elect the preferred leaders, of all topics:", &election(files));
    let later_waves = next_waves(runnable).map(|text| style.wrap("  4. ", &text));
    let elect = judged.has_elections().then(|| elect(if later_waves.is_some() { "  5. " } else { "  4. " }));
    let steps = step("  1. ", "Start the moves:", &commands.execute)
        + &step("  2. ", "Repeat this until every move is complete:", &commands.watch)
        + &step(
            "  3. ",
            "Clear the throttle, which nothing else does. This also wipes throttles that others have set on any \
             broker or on these topics, so note those first:",
            &commands.clear_throttles,
        )
        + &later_waves.unwrap_or_default()
        + &elect.unwrap_or_default();
    let traps: String = traps(judged, files).map(|trap| style.wrap("  - ", &trap)).collect();
    paragraphs([section(style, "Or with Kafka's own tool", &steps), section(style, "Beware of that tool", &traps)])
}

fn has_dead_replica(judged: Judged<'_>) -> bool {
    let partitions = judged.plan.reassignments().filter_map(|entry| judged.snapshot.partition(&entry.name));
    partitions.flat_map(|partition| partition.brokers()).any(|broker| !judged.snapshot.is_alive(broker))
}

/// One object for each file that was written and has moves, in the order to run them.
pub(crate) fn json(judged: Judged<'_>, files: &PlanFiles) -> Value {
    let runnable = if judged.verdict.has_errors() || has_dead_replica(judged) { 0 } else { judged.plan.waves.len() };
    let wave = |(wave, path): (usize, &PathBuf)| {
        let Commands { execute, watch, clear_throttles } = Commands::new(judged, files, path);
        json!({
            "wave": wave,
            "execute": execute.words(),
            "watch": watch.words(),
            "clear_throttles": clear_throttles.words(),
        })
    };
    (1..=runnable).zip(&files.written).filter(|(wave, _)| !judged.plan.waves[wave - 1].is_empty()).map(wave).collect()
}

/// Null unless a plan with moves or cuts was written.
pub(crate) fn apply_json(judged: Judged<'_>, files: &PlanFiles) -> Value {
    let file = files.written.first().filter(|_| !judged.plan.is_empty() && !judged.verdict.has_errors());
    json!(file.map(|file| apply(judged, files, file).words()))
}

impl Commands {
    fn new(judged: Judged<'_>, files: &PlanFiles, file: &Path) -> Self {
        let tool =
            || CommandLine::new(&[TOOL]).connecting(&files.flags).flags("--reassignment-json-file", [file.display()]);
        let rate = judged.options.throttle.0;
        // A copy that starts on the wrong disk goes on as a move between log dirs, so it needs this throttle too.
        let has_log_dir_moves = judged.verdict.copies.iter().any(|copy| judged.has_several_log_dirs(copy.to.broker));
        let execute = tool().switches(["--execute"]).flags("--throttle", [rate]);
        Self {
            execute: execute.flags("--replica-alter-log-dirs-throttle", has_log_dir_moves.then_some(rate)),
            watch: tool().switches(["--verify", "--preserve-throttles"]),
            clear_throttles: tool().switches(["--verify"]),
        }
    }
}

fn apply(Judged { plan, options, .. }: Judged<'_>, files: &PlanFiles, file: &Path) -> CommandLine {
    // A name that starts with a dash would be read as a flag.
    let file = if file.to_string_lossy().starts_with('-') { Path::new(".").join(file) } else { file.to_owned() };
    // A report may have judged the plan by another limit than the one that `apply` would take.
    let stored_limit = plan.info.as_ref().map_or(Options::default().hard_limit, |info| info.options.hard_limit);
    CommandLine::new(&["ballast", "apply", &file.to_string_lossy()])
        .reaching(&files.flags)
        .flags("--hard-limit", (options.hard_limit != stored_limit).then_some(options.hard_limit.0))
        .switches((!plan.cuts().is_empty()).then_some("--allow-deleting-data"))
}

/// This tool takes `--command-config` only from Kafka 4.2 on, and the older name in every version.
fn election(files: &PlanFiles) -> CommandLine {
    CommandLine::new(&["kafka-leader-election.sh"])
        .server(&files.flags)
        .flags("--admin.config", files.flags.value(CLIENT_FILE))
        .flags("--election-type", ["preferred"])
        .switches(["--all-topic-partitions"])
}

fn word(path: &Path) -> String {
    shell_word(&path.to_string_lossy())
}

fn written(judged: Judged<'_>, files: &PlanFiles) -> String {
    match &files.written[..] {
        [] => {
            let split = if judged.has_several_waves() { " --split-waves" } else { "" };
            format!("Nothing was written. To save this plan, add: -o {SOME_FILE}{split}")
        }
        [plan] => format!("Wrote {}. The cluster is unchanged.", word(plan)),
        [plan, later @ ..] => {
            format!(
                "Wrote {} and a file for {}. The cluster is unchanged.",
                word(plan),
                match later {
                    [_] if judged.all_moves_wait() => "its moves",
                    [_] => "its second wave",
                    _ => "each later wave",
                }
            )
        }
    }
}

const DELETION_DELAY: &str = "wait until the old replicas are gone from their disks (the brokers' \
                              log.segment.delete.delay.ms, 60s by default)";

fn next_waves(runnable: &[PathBuf]) -> Option<String> {
    let later = runnable.get(1..).filter(|later| !later.is_empty())?;
    let later = later.iter().map(|path| word(path)).collect::<Vec<_>>().join(", then ");
    Some(format!("Before each later wave, {DELETION_DELAY}. Repeat these steps with {later}"))
}

fn traps(judged: Judged<'_>, files: &PlanFiles) -> impl Iterator<Item = String> {
    let waves = judged.plan.waves.len();
    let first_wave_only = (waves > 1 && files.written.len() < waves).then(|| {
        format!(
            "The tool runs only the first of this plan's {waves} waves. --split-waves writes a file for each. \
             Between waves, {DELETION_DELAY}."
        )
    });
    let mut remote = judged.verdict.copies.iter().filter(|copy| !copy.is_local());
    let wrong_disk = remote.any(|copy| judged.has_several_log_dirs(copy.to.broker)).then(|| {
        "The tool starts a move before it names the log dir, so a copy may begin on another of the target's disks, \
         even a full one. Watch those brokers' disks."
            .to_owned()
    });
    let running = judged.snapshot.partitions().filter(|(_, partition)| partition.is_reassigning()).count();
    let busy = (running > 0).then(|| {
        format!(
            "The cluster is already running {}, so the tool refuses to start. Wait, or add --additional in step 1, \
             which also replaces the throttle of what is running. Step 3 clears nothing until all moves have ended.",
            count(running, "move")
        )
    });
    let no_cut = (!judged.plan.cuts().is_empty()).then(|| {
        "The tool makes no cut. It deletes nothing, and copies each partition in full, which takes longer than shown."
            .to_owned()
    });
    let no_remedy = judged.has_stuck().then(|| {
        "The tool replaces a stuck follower at once, without trying the remedies that copy nothing.".to_owned()
    });
    [no_cut, no_remedy, first_wave_only, wrong_disk, busy].into_iter().flatten()
}

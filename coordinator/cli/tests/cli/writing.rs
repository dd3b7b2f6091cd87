use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use ballast_model::{Plan, Snapshot};

use crate::{EXAMPLE, Ran, Scratch};

#[test]
fn a_saved_snapshot_reads_back_the_same() {
    let scratch = Scratch::new();
    scratch.run("snapshot --snapshot s.json -o t.json").exits(0);
    assert_eq!(Snapshot::from_json(&scratch.read("t.json")).unwrap(), Snapshot::from_json(EXAMPLE).unwrap());
}

#[test]
fn with_nothing_to_do_an_old_plan_is_still_overwritten() {
    let scratch = Scratch::new();
    scratch.run("plan --snapshot s.json -o p.json").exits(0);
    scratch.run("plan --snapshot s.json -o p.json --max-used 99 --hard-limit 99").exits(0);
    assert!(Plan::from_json(&scratch.read("p.json")).unwrap().is_empty());
}

#[test]
fn a_new_file_gets_ordinary_permissions_and_an_old_one_keeps_its_own() {
    let scratch = Scratch::new();
    let mode = |name| fs::metadata(scratch.path(name)).unwrap().permissions().mode() & 0o777;
    scratch.run("snapshot --snapshot s.json -o t.json").exits(0);
    assert_eq!(mode("t.json"), mode("s.json"));
    fs::set_permissions(scratch.path("t.json"), Permissions::from_mode(0o640)).unwrap();
    scratch.run("snapshot --snapshot s.json -o t.json").exits(0);
    assert_eq!(mode("t.json"), 0o640);
}

#[test]
fn a_link_is_written_through_and_not_replaced() {
    let scratch = Scratch::new();
    symlink("target.json", scratch.path("link.json")).unwrap();
    scratch.run("plan --snapshot s.json -o link.json").exits(0);
    assert!(scratch.path("link.json").is_symlink());
    assert!(!Plan::from_json(&scratch.read("target.json")).unwrap().is_empty());
}

#[test]
fn a_plan_on_standard_output_is_alone_there() {
    let scratch = Scratch::new();
    for name in ["-", "/dev/stdout"] {
        let ran = scratch.run(&format!("plan --snapshot s.json -o {name}")).exits(0);
        assert!(!Plan::from_json(&ran.stdout).unwrap().is_empty());
        assert!(ran.stderr.contains("moves"), "{}", ran.stderr);
    }
}

#[test]
fn an_output_that_cannot_be_meant_is_refused() {
    let scratch = Scratch::new();
    symlink("s.json", scratch.path("link.json")).unwrap();
    symlink("loop.json", scratch.path("loop.json")).unwrap();
    for (output, cause) in [
        ("./s.json", "reads that file"),
        ("link.json", "reads that file"),
        ("loop.json", "loop"),
        (".", "is a folder"),
        ("absent/p.json", "does not exist"),
        ("- --split-waves", "ordinary file"),
    ] {
        scratch.run(&format!("plan --snapshot s.json -o {output}")).refuses(2, cause);
    }
    assert_eq!(scratch.read("s.json"), EXAMPLE);
}

#[test]
fn a_closed_pipe_keeps_the_exit_status() {
    let scratch = Scratch::new();
    for (line, code) in [("status", 0), ("status --json", 0), ("snapshot -o -", 0), ("plan --max-moves 1", 3)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = scratch.command(&format!("{line} --snapshot s.json")).stdout(writer).output().unwrap();
        assert_eq!(Ran::from(output).exits(code).stderr, "");
    }
}

#[test]
fn a_full_disk_under_standard_output_is_a_failure() {
    let full = File::options().write(true).open("/dev/full").unwrap();
    let output = Scratch::new().command("status --snapshot s.json").stdout(full).output().unwrap();
    Ran::from(output).refuses(1, "cannot write to standard output");
}

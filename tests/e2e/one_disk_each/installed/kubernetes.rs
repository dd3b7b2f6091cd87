//! No Kubernetes runs here. The examples' containers run as processes, with a folder in place of each volume.

use std::fs;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ballast_tests::{Program, Run};
use yaml_rust2::{Yaml, YamlLoader};

use super::{TOP, lease};

/// A pod's only container, and the folder that stands for each path that it mounts.
struct Container<'a> {
    spec: &'a Yaml,
    mounts: Vec<(&'a str, PathBuf)>,
}

impl<'a> Container<'a> {
    fn of(pod: &'a Yaml, folder_of: impl Fn(&str) -> PathBuf) -> Result<Self> {
        let spec = &pod["containers"][0];
        let mount = |mount: &'a Yaml| Ok((text(&mount["mountPath"])?, folder_of(text(&mount["name"])?)));
        Ok(Self { spec, mounts: list(&spec["volumeMounts"])?.iter().map(mount).collect::<Result<_>>()? })
    }

    /// A flag, or a line of the configuration, with its path made local.
    fn localize(&self, line: &str) -> Result<String> {
        let Some(start) = line.find('/') else { return Ok(line.to_owned()) };
        let path = Path::new(line[start..].trim_end_matches('"'));
        let mounted = self.mounts.iter().find(|(at, _)| path.starts_with(at));
        let (at, folder) = mounted.with_context(|| format!("no volume holds {}", path.display()))?;
        Ok(line.replacen(at, &folder.to_string_lossy(), 1))
    }

    fn arguments(&self, program: &str) -> Result<Vec<String>> {
        assert_eq!(text(&self.spec["command"][0])?, program);
        list(&self.spec["args"])?.iter().map(|word| self.localize(text(word)?)).collect()
    }
}

fn documents(name: &str) -> Result<Vec<Yaml>> {
    Ok(YamlLoader::load_from_str(&fs::read_to_string(format!("{TOP}/deploy/kubernetes/{name}"))?)?)
}

fn text(value: &Yaml) -> Result<&str> {
    value.as_str().with_context(|| format!("expected text, not {value:?}"))
}

fn list(value: &Yaml) -> Result<&Vec<Yaml>> {
    value.as_vec().with_context(|| format!("expected a list, not {value:?}"))
}

fn write_secret(folder: &Path) -> Result<()> {
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    let (cert, key, token) = (own.cert.pem(), own.signing_key.serialize_pem(), "the-token-of-the-agents".to_owned());
    let files = [("tls.crt", &cert), ("ca.crt", &cert), ("tls.key", &key), ("token", &token)];
    Ok(files.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))?)
}

#[test]
fn deleting_the_cron_jobs_file_leaves_the_journals() -> Result<()> {
    let kinds = |file| documents(file)?.iter().map(|it| Ok(text(&it["kind"])?.to_owned())).collect::<Result<Vec<_>>>();
    assert_eq!(kinds("cronjob.yaml")?, ["ConfigMap", "CronJob"]);
    assert_eq!(kinds("state-claim.yaml")?, ["PersistentVolumeClaim"]);
    Ok(())
}

#[test]
fn the_cron_job_is_retried_after_a_crash_and_after_no_status_of_its_own() -> Result<()> {
    let cron = documents("cronjob.yaml")?.remove(1);
    let job = &cron["spec"]["jobTemplate"]["spec"];
    let (rule, pod) = (&job["podFailurePolicy"]["rules"][0], &job["template"]["spec"]);
    assert!(job["backoffLimit"].as_i64() > Some(0));
    assert_eq!(text(&pod["restartPolicy"])?, "Never", "a failure policy allows no other");
    assert_eq!((text(&rule["action"])?, text(&rule["onExitCodes"]["operator"])?), ("FailJob", "In"));
    assert_eq!(rule["onExitCodes"]["containerName"], pod["containers"][0]["name"]);
    assert_eq!(*list(&rule["onExitCodes"]["values"])?, [1, 2, 3, 4, 5].map(Yaml::Integer));
    Ok(())
}

#[test]
fn the_cron_job_makes_a_pass_with_the_sidecars_figures() -> Result<()> {
    let cluster = lease()?;
    let scratch = tempfile::tempdir_in(cluster.scratch())?;
    let (files, state) = (scratch.path(), scratch.path().join("state"));
    write_secret(files)?;

    let patch = documents("agent-sidecar.yaml")?;
    let (mut agents, mut flags) = (Vec::new(), vec!["--agents=required".to_owned()]);
    for broker in cluster.brokers() {
        let folder_of = |volume: &str| if volume == "data" { broker.log_dirs[0].path() } else { files }.to_owned();
        let sidecar = Container::of(&patch[0]["spec"]["template"]["spec"], folder_of)?;
        assert!(list(&sidecar.spec["volumeMounts"])?.iter().all(|mount| mount["readOnly"].as_bool() == Some(true)));
        let arguments = sidecar.arguments("ballast-agent")?;
        // The harness gives these itself, so that nothing listens beyond loopback.
        let given = ["serve", "--listen=0.0.0.0:7645", "--metrics-listen=off"];
        let rest: Vec<_> = arguments.iter().map(String::as_str).filter(|word| !given.contains(word)).collect();
        assert_eq!(rest.len() + given.len(), arguments.len());
        let agent = cluster.start_agent_with((Ipv4Addr::LOCALHOST, 0).into(), &rest)?;
        flags.push(format!("--agent={}={}", broker.id, agent.address));
        agents.push(agent);
    }

    let [config, cron] = &documents("cronjob.yaml")?[..] else { panic!("expected two objects") };
    let claim = &documents("state-claim.yaml")?[0];
    let pod = &cron["spec"]["jobTemplate"]["spec"]["template"]["spec"];
    assert_eq!(text(&cron["spec"]["concurrencyPolicy"])?, "Forbid");
    assert_eq!(pod["terminationGracePeriodSeconds"].as_i64(), Some(15 * 60), "as long as the units allow");
    let claimed = &pod["volumes"][0];
    assert_eq!(claimed["persistentVolumeClaim"]["claimName"], claim["metadata"]["name"]);
    let job =
        Container::of(pod, |volume| if claimed["name"].as_str() == Some(volume) { &state } else { files }.into())?;
    let lines = text(&config["data"]["ballast.toml"])?.lines().map(|line| job.localize(line));
    fs::write(files.join("ballast.toml"), lines.collect::<Result<Vec<_>>>()?.join("\n"))?;

    let mut run = Program::Ballast.command()?;
    run.args(job.arguments("ballast")?).args(flags).args(["--bootstrap-server", &cluster.bootstrap_server()]);
    run.current_dir(files).succeed()?;
    assert!(state.join(cluster.id()).is_dir(), "the pass is recorded on the claimed volume");
    Ok(())
}

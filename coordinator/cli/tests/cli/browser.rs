//! Headless Chromium, driven over its DevTools pipe: JSON messages, each ended by a zero byte.
#![allow(clippy::unwrap_used)]

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, fs, thread};

use serde_json::{Value, json};

/// Only a browser that hangs takes this long.
const LONGEST_WAIT: Duration = Duration::from_secs(180);
const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --disable-dev-shm-usage --remote-debugging-pipe";

pub(crate) struct Browser {
    process: Child,
    messages: Receiver<Value>,
    /// Null until the tab is open.
    session: Value,
    calls: u64,
    /// Since the page was opened.
    events: Vec<Value>,
    profile: PathBuf,
}

fn program() -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let places = |name| env::split_paths(&path).map(move |folder| folder.join(name));
    let found = ["chromium", "chromium-browser", "google-chrome"].into_iter().flat_map(places).find(|it| it.is_file());
    let named = env::var_os("CHROMIUM").map(PathBuf::from);
    named.or(found).expect("the page's tests need Chromium; install it, or name it in $CHROMIUM")
}

impl Browser {
    pub(crate) fn start() -> Self {
        let profile = tempfile::tempdir().unwrap().keep();
        let mut command = Command::new("sh");
        // Chromium reads descriptor 3 and writes descriptor 4. It ends once they close, as they do with this process.
        let script = r#""$@" 3<&0 4>&1 </dev/null >/dev/null || exit; rm -rf -- "$0""#;
        command.args(["-c", script]).arg(&profile).arg(program());
        command.args(FLAGS.split_whitespace()).arg(format!("--user-data-dir={}", profile.display()));
        command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let log = fs::File::create(profile.join("log")).unwrap();
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let (output, (sender, messages)) = (BufReader::new(process.stdout.take().unwrap()), mpsc::channel());
        let parsed = output.split(0).map_while(|message| serde_json::from_slice(&message.ok()?).ok());
        thread::spawn(move || parsed.for_each(|message| drop(sender.send(message))));

        let mut browser = Self { process, messages, session: Value::Null, calls: 0, events: Vec::new(), profile };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        browser.session =
            browser.call("Target.attachToTarget", json!({"targetId": tab, "flatten": true}))["sessionId"].take();
        browser.call("Page.enable", json!({}));
        browser.call("Page.setLifecycleEventsEnabled", json!({"enabled": true}));
        browser.call("Network.enable", json!({}));
        browser
    }

    pub(crate) fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut call = json!({"id": self.calls, "method": method, "params": params});
        if !self.session.is_null() {
            call["sessionId"] = self.session.clone();
        }
        // If the browser has gone, the wait for its answer says why.
        let _ = self.process.stdin.as_ref().unwrap().write_all(format!("{call}\0").as_bytes());
        loop {
            let mut message = self.next_message();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    fn next_message(&self) -> Value {
        let log = || fs::read_to_string(self.profile.join("log")).unwrap_or_default();
        self.messages.recv_timeout(LONGEST_WAIT).unwrap_or_else(|error| panic!("Chromium: {error}\n{}", log()))
    }

    /// Returns once the page has loaded. It leaves a copy in `$KEEP_PAGES`, for a person to look at.
    pub(crate) fn open(&mut self, file: &Path) {
        if let Some(folder) = env::var_os("KEEP_PAGES") {
            fs::copy(file, Path::new(&folder).join(file.file_name().unwrap())).unwrap();
        }
        self.events.clear();
        let navigation = self.call("Page.navigate", json!({"url": format!("file://{}", file.display())}));
        let loader = &navigation["loaderId"];
        while !self.events.iter().any(|it| it["params"]["name"] == "load" && it["params"]["loaderId"] == *loader) {
            self.events.push(self.next_message());
        }
        self.events.retain(|event| event["params"]["loaderId"] == *loader);
    }

    pub(crate) fn evaluate(&mut self, expression: &str) -> Value {
        let mut answer = self.call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true}));
        assert!(answer["exceptionDetails"].is_null(), "{expression}: {answer}");
        answer["result"]["value"].take()
    }

    /// The text of each element that matches, folded or not.
    pub(crate) fn texts(&mut self, selector: &str) -> Vec<String> {
        let texts =
            self.evaluate(&format!("[...document.querySelectorAll({selector:?})].map(it => it.textContent.trim())"));
        serde_json::from_value(texts).unwrap()
    }

    /// The cells of each row of data within what matches, without those that hold a picture.
    pub(crate) fn rows(&mut self, selector: &str) -> Vec<Vec<String>> {
        let rows = self.evaluate(&format!(
            "[...document.querySelectorAll('{selector} tbody tr:not(.group)')]
                .map(row => [...row.querySelectorAll('th, td:not(.pic)')].map(it => it.textContent))"
        ));
        serde_json::from_value(rows).unwrap()
    }

    /// What the page asked for, besides itself.
    pub(crate) fn requests(&self) -> usize {
        self.events.iter().filter(|event| event["method"] == "Network.requestWillBeSent").count() - 1
    }

    /// What sticks out of the window at that width, or out of its own cell or section.
    pub(crate) fn overflow_at(&mut self, width: u32) -> Value {
        let metrics = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", metrics);
        self.evaluate(
            "[...document.querySelectorAll('html, section, dd, pre, tbody th, td:not(.pic)')]
                .filter(it => it.scrollWidth > it.clientWidth + 1).slice(0, 3).map(it => it.outerHTML.slice(0, 200))",
        )
    }

    /// The flags and broker ids on show that run over two lines.
    pub(crate) fn broken_words(&mut self) -> Value {
        self.evaluate(
            r"[...document.querySelectorAll('main *')].filter(it => it.checkVisibility()).flatMap(it => [...it.childNodes])
                .filter(node => node.nodeType == Node.TEXT_NODE)
                .flatMap(node => [...node.data.matchAll(/--[a-z-]+|[bB]roker \d+|\b\d{4,}\b/g)].filter(word => {
                    const range = new Range();
                    range.setStart(node, word.index);
                    range.setEnd(node, word.index + word[0].length);
                    return new Set([...range.getClientRects()].map(it => it.top)).size > 1;
                }).map(word => word.input))",
        )
    }
}

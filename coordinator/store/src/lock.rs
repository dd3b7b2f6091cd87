//! The lock that keeps a second process from changing a cluster. The kernel frees it when its holder dies.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ballast_model::Holder;
use serde::{Deserialize, Serialize};

use crate::store::create_folder;
use crate::{Error, Store};

pub(crate) const LOCK: &str = "lock";
/// [`Store::holder`] takes the lock for an instant, which must not turn a run away.
const TRIES: u32 = 10;
const PAUSE: Duration = Duration::from_millis(20);

#[derive(Debug)]
pub struct Lock {
    pub(crate) store: Store,
    _file: File,
}

/// One lock file under one running kernel. Whoever has that lock knows that its earlier holders have let go.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LockId(pub String);

impl LockId {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        let (boot, file) = (fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?, fs::metadata(path).ok()?);
        Some(Self(format!("{}:{}:{}", boot.trim(), file.dev(), file.ino())))
    }
}

impl Store {
    /// Creates the cluster's folder if need be. Once that has been done, it works on a full or read-only disk.
    pub fn lock(&self) -> Result<Lock, Error> {
        let file = self.try_lock_file(LOCK)?.ok_or_else(|| Error::Held(self.last_holder()))?;
        // Of a fixed width and in place, so that it needs no new space. A dead holder's id must not stay.
        let pid = format!("{:<10}\n", std::process::id());
        let _ = file.write_all_at(pid.as_bytes(), 0).or_else(|_| file.set_len(0));
        Ok(Lock { store: self.clone(), _file: file })
    }

    pub(crate) fn try_lock_file(&self, name: &str) -> Result<Option<File>, Error> {
        self.require_owner()?;
        create_folder(&self.folder).map_err(Error::io("create", &self.folder))?;
        let path = self.folder.join(name);
        let writable = File::options().write(true).create(true).truncate(false).mode(0o600).open(&path);
        let file = writable.or_else(|error| File::open(&path).map_err(|_| error)).map_err(Error::io("open", &path))?;
        for _ in 0..TRIES {
            match file.try_lock() {
                Ok(()) => return Ok(Some(file)),
                Err(TryLockError::WouldBlock) => std::thread::sleep(PAUSE),
                Err(TryLockError::Error(error)) => return Err(Error::io("lock", &path)(error)),
            }
        }
        Ok(None)
    }

    /// Who has the lock now. It creates nothing.
    pub fn holder(&self) -> Option<Holder> {
        let probe = File::open(self.lock_path()).ok()?.try_lock_shared();
        matches!(probe, Err(TryLockError::WouldBlock)).then(|| self.last_holder())
    }

    fn last_holder(&self) -> Holder {
        let pid = fs::read_to_string(self.lock_path()).ok().and_then(|text| text.trim().parse().ok());
        Holder { pid, ..Holder::default() }
    }

    pub fn lock_id(&self) -> Option<LockId> {
        LockId::of(&self.lock_path())
    }

    fn lock_path(&self) -> PathBuf {
        self.folder.join(LOCK)
    }
}

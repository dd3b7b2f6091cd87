//! A set of disks that can be changed and sampled in constant time.

use crate::problem::DiskId;

pub(super) const NOWHERE: u32 = u32::MAX;

#[derive(Clone)]
pub(super) struct DiskSet {
    pub(super) members: Vec<DiskId>,
    positions: Vec<u32>,
}

impl DiskSet {
    pub(super) fn new(disks: usize) -> Self {
        Self { members: Vec::new(), positions: vec![NOWHERE; disks] }
    }

    #[inline]
    pub(super) fn set(&mut self, disk: DiskId, member: bool) {
        let position = self.positions[disk];
        if member && position == NOWHERE {
            self.positions[disk] = self.members.len() as u32;
            self.members.push(disk);
        } else if !member && position != NOWHERE {
            self.positions[disk] = NOWHERE;
            self.members.swap_remove(position as usize);
            if let Some(&filler) = self.members.get(position as usize) {
                self.positions[filler] = position;
            }
        }
    }
}

//! What must stay in place for a commit to be found at the next start.

use std::sync::Arc;

use crate::Result;
use crate::folder::Folder;
use crate::watched::Watched;

pub(super) struct Files {
    pub(super) folder: Arc<Folder>,
    pub(super) database: Watched,
}

impl Files {
    pub(super) fn check(&self) -> Result<()> {
        if self.database.check()? == 0 { Err(self.database.missing("was emptied")) } else { self.folder.check() }
    }
}

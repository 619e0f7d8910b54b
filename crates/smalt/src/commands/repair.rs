//! `smalt recover` and `smalt adopt`: the operator's word on data that a server refuses to start on.

use smalt_cluster::Adoption;
use smalt_store::{Database, Env};

use super::backup;
use super::loading::hold_copy;
use super::say::say;
use crate::config::Options;
use crate::data::{as_member, databases_of, join_cluster};
use crate::error::Failure;
use crate::folders;

/// Goes on without the commits that a damaged journal or log has lost, and checks what is left.
pub(crate) async fn recover(options: &Options) -> Result<(), Failure> {
    if options.layout()?.is_some() {
        return Err("only a folder has a log to recover; leave out --metadata".into());
    }
    for folder in folders::with_data(options) {
        let lost = Database::recover(&folder)?;
        if lost > Some(0) {
            // The content that the lost commits had stored. Damage that stops this is for the check below to name.
            Database::open(&folder, 0)?.delete_stray_extents().await.ok();
        }
        let outcome = match lost {
            None => "nothing is missing".into(),
            Some(0) => "every commit was saved; what was damaged is kept as *.damaged".into(),
            Some(lost) => format!("the last {lost} commits are given up; what was damaged is kept as *.damaged"),
        };
        say(vec![format!("{}: {outcome}", folder.display())]);
    }
    backup::verify(options, None).await
}

pub(crate) async fn adopt(options: &Options, adoption: Adoption) -> Result<(), Failure> {
    let cluster = join_cluster(options, &Env::system()).await?.ok_or("it needs --metadata and --content")?;
    as_member(Some(&cluster), async {
        say(cluster.adopt(adoption).await?);
        hold_copy(&databases_of(&cluster)).await
    })
    .await
}

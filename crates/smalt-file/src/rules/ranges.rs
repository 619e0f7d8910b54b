//! List Ranges: where a file has data, or where it differs from what a snapshot has.

use std::ops::Range;

use smalt_protocol::{Code, Result};
use smalt_store::{Slice, View};

use crate::namespace::names::FilePath;
use crate::namespace::tree::{Expected, Target, Tree};
use crate::record::node::Node;

/// Azure keeps track of data in pages of this size.
const PAGE: u64 = 512;

#[derive(Clone)]
pub(crate) struct Run {
    pub(crate) range: Range<u64>,
    pub(crate) is_cleared: bool,
}

/// The same file in an earlier snapshot. One that was renamed since is found only if the request `follows_renames`.
pub(crate) async fn previous(
    tree: &Tree,
    earlier: Target<'_>,
    (path, node): (&FilePath, &Node),
    follows_renames: bool,
) -> Result<Node> {
    if tree.snapshot().is_some_and(|own| Some(own) < earlier.snapshot) {
        return Err(Code::PreviousSnapshotCannotBeNewer.saying(
            "The prevsharesnapshot query parameter value cannot be newer than sharesnapshot query parameter value.",
        ));
    }
    let find = async {
        let earlier = Tree::open(tree.view.clone(), earlier).await?;
        match follows_renames {
            true => earlier.find_node(node.id).await,
            false => Ok(Some(earlier.find(path, Expected::File).await?.node)),
        }
    };
    match find.await {
        Ok(Some(found)) if found.id == node.id => Ok(found),
        Err(error) if error.status().is_server_error() => Err(error),
        _ => Err(Code::PreviousSnapshotNotFound.into()),
    }
}

/// The runs within a range. With no `previous` version, those that have data.
pub(crate) async fn runs(view: &View, node: &Node, previous: Option<&Node>, within: Range<u64>) -> Result<Vec<Run>> {
    let pages = within.start / PAGE * PAGE..within.end.min(node.size).next_multiple_of(PAGE).min(node.size);
    let slices = view.all_slices(&node.hold.content, pages.clone()).await?;
    let old = match previous {
        Some(previous) => view.all_slices(&previous.hold.content, pages.clone()).await?,
        None => Vec::new(),
    };
    let mut runs = Vec::new();
    for run in differences(&slices, &old, pages) {
        add_in_pages(&mut runs, run, node.size);
    }
    let shown = |run: Run| Run { range: run.range.start.max(within.start)..run.range.end.min(within.end), ..run };
    Ok(runs
        .into_iter()
        .map(shown)
        .filter(|run| !run.range.is_empty() && (previous.is_some() || !run.is_cleared))
        .collect())
}

/// Where two lists of slices do not have the very same bytes of the same content.
fn differences(new: &[Slice], old: &[Slice], within: Range<u64>) -> Vec<Run> {
    let mut edges = Vec::from_iter(new.iter().chain(old).flat_map(|slice| [slice.start, slice.end()]));
    edges = edges.into_iter().map(|edge| edge.clamp(within.start, within.end.max(within.start))).collect();
    edges.sort_unstable();
    edges.dedup();
    let part = |slices: &[Slice], range: &Range<u64>| {
        slices.get(slices.partition_point(|slice| slice.end() <= range.start))?.within(range)
    };
    let identity = |slice: &Slice| (slice.identity(), slice.label.clone());
    let differs = |range: Range<u64>| match (part(new, &range), part(old, &range)) {
        (new, old) if new.as_ref().map(identity) == old.as_ref().map(identity) => None,
        (new, _) => Some(Run { range, is_cleared: new.is_none_or(|slice| slice.is_zeros()) }),
    };
    edges.windows(2).filter_map(|pair| differs(pair[0]..pair[1])).fold(Vec::new(), |mut runs, run| {
        append(&mut runs, run);
        runs
    })
}

/// Data takes all pages that it touches. A clear frees only whole ones, and writes zeros to the others.
fn add_in_pages(runs: &mut Vec<Run>, Run { range, is_cleared }: Run, size: u64) {
    let (down, up) = (|at: u64| at / PAGE * PAGE, |at: u64| at.next_multiple_of(PAGE).min(size));
    let (start, end) = (down(range.start), up(range.end));
    let freed = range.start.next_multiple_of(PAGE)..if range.end == size { size } else { down(range.end) };
    if !is_cleared || freed.is_empty() {
        return append(runs, Run { range: start..end, is_cleared: false });
    }
    for (range, is_cleared) in [(start..freed.start, false), (freed.clone(), true), (freed.end..end, false)] {
        append(runs, Run { range, is_cleared });
    }
}

/// Joins a run to the last one if they are of one kind and touch.
fn append(runs: &mut Vec<Run>, run: Run) {
    match runs.last_mut() {
        _ if run.range.is_empty() => {}
        Some(last) if last.is_cleared == run.is_cleared && run.range.start <= last.range.end => {
            last.range.end = last.range.end.max(run.range.end);
        }
        _ => runs.push(run),
    }
}

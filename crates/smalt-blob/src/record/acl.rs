//! Who may do what with a file or a directory: POSIX access control lists, as Azure has them.

use std::fmt;

use prost::{Enumeration, Message};
use smalt_auth::Action;
use smalt_auth::rbac::Grants;
use smalt_protocol::{Code, Error, Result};

pub(crate) const READ: u32 = 4;
pub(crate) const WRITE: u32 = 2;
pub(crate) const EXECUTE: u32 = 1;
const STICKY: u32 = 0o1000;
pub(crate) const UMASK: u32 = 0o027;
const SUPERUSER: &str = "$superuser";
/// The most entries that an access ACL may have, and a default ACL too.
const ENTRIES: usize = 32;
pub(crate) const ID_BYTES: usize = 256;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct AccessControl {
    #[prost(string, tag = "1")]
    pub(crate) owner: String,
    #[prost(string, tag = "2")]
    pub(crate) group: String,
    /// In the order in which they are shown.
    #[prost(message, repeated, tag = "3")]
    entries: Vec<AclEntry>,
    /// Only a child's owner, or the directory's, may delete or rename it.
    #[prost(bool, tag = "4")]
    is_sticky: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct AclEntry {
    /// Whether it is for the children that a directory will have.
    #[prost(bool, tag = "1")]
    is_default: bool,
    #[prost(enumeration = "AclEntryType", tag = "2")]
    entry_type: i32,
    /// Empty for the owning user, the owning group, the mask and others.
    #[prost(string, tag = "3")]
    id: String,
    #[prost(uint32, tag = "4")]
    bits: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enumeration)]
enum AclEntryType {
    User = 0,
    Group = 1,
    Mask = 2,
    Other = 3,
}

const ENTRY_TYPES: [&str; 4] = ["user", "group", "mask", "other"];
const BASE: [AclEntryType; 3] = [AclEntryType::User, AclEntryType::Group, AclEntryType::Other];

/// The identity that ACLs are checked against, and that owns what it creates.
#[derive(Clone, Copy)]
pub(crate) struct AclUser<'a> {
    pub(crate) id: &'a str,
    groups: &'a [String],
    /// Whether ACLs bind it. A key or a SAS that names no user is the superuser, within the SAS's permissions.
    pub(crate) is_checked: bool,
    /// Whether it must own a path to change its ACL.
    must_own: bool,
    /// Whether it may give a path to another owner, or to a group that it is not in.
    pub(crate) may_give_away: bool,
    /// The bits that a role grants, and that no ACL then needs to.
    by_role: u32,
    /// Why no role allows the request, for a refusal to say.
    lacking_role: &'a str,
}

impl<'a> AclUser<'a> {
    pub(crate) const SUPERUSER: Self = Self {
        id: SUPERUSER,
        groups: &[],
        is_checked: false,
        must_own: false,
        may_give_away: true,
        by_role: 0,
        lacking_role: "",
    };

    /// A user whose every access is checked against the ACLs.
    pub(crate) fn checked(id: &'a str, groups: &'a [String]) -> Self {
        Self { id, groups, is_checked: true, must_own: true, may_give_away: false, ..Self::SUPERUSER }
    }

    /// A user whom the ACLs bind only where the roles do not allow the request.
    pub(crate) fn with_roles(id: &'a str, groups: &'a [String], roles: &'a Grants) -> Self {
        let bits = |action, bits| if roles.allow(action) { bits } else { 0 };
        Self {
            id,
            groups,
            is_checked: roles.left_to_acls().is_some(),
            must_own: !roles.allow(Action::ChangePermissions),
            may_give_away: roles.allow(Action::ChangeOwner),
            by_role: bits(Action::ReadBlob, READ),
            lacking_role: roles.left_to_acls().unwrap_or_default(),
        }
    }

    /// For Check Access, where a role that writes stands for the other two bits.
    pub(crate) fn writing_by_role(self) -> Self {
        Self { by_role: self.by_role | WRITE | EXECUTE, ..self }
    }

    /// A user for whom the signer of a SAS vouches (`saoid`). ACLs are not checked, but ownership is.
    pub(crate) fn preauthorized(id: &'a str) -> Self {
        Self { is_checked: false, may_give_away: true, ..Self::checked(id, &[]) }
    }

    /// The superuser, under the name that is to own what it creates.
    pub(crate) fn superuser_named(id: &'a str) -> Self {
        Self { id, ..Self::SUPERUSER }
    }

    /// The same identity for Check Access, which checks the ACLs even for a preauthorized user.
    pub(crate) fn as_user(self) -> Self {
        Self { is_checked: self.must_own, ..self }
    }

    fn is(self, id: &str) -> bool {
        id != SUPERUSER && self.id.eq_ignore_ascii_case(id)
    }

    pub(crate) fn is_in(self, group: &str) -> bool {
        self.groups.iter().any(|own| own.eq_ignore_ascii_case(group))
    }

    pub(crate) fn refusal(self, lacks: impl fmt::Display) -> Error {
        Code::AuthorizationPermissionMismatch
            .because(format!("The user {} {lacks}. {}", self.id, self.lacking_role).trim_end())
    }
}

fn letters(bits: u32) -> String {
    [(READ, 'r'), (WRITE, 'w'), (EXECUTE, 'x')]
        .into_iter()
        .map(|(bit, letter)| if bits & bit == 0 { '-' } else { letter })
        .collect()
}

/// Reads `rwx`, with a hyphen for each that is not granted.
pub(crate) fn parse_bits(text: &str) -> Option<u32> {
    (0..8).find(|&bits| letters(bits).eq_ignore_ascii_case(text))
}

/// Reads `0750` or `rwxr-x---`, either with the sticky bit.
pub(crate) fn parse_mode(text: &str) -> Option<u32> {
    if matches!(text.len(), 3 | 4) {
        return u32::from_str_radix(text, 8).ok().filter(|&mode| mode < 2 * STICKY);
    }
    let text = text.strip_suffix('+').unwrap_or(text);
    let (sticky, plain) =
        (if text.ends_with(['t', 'T']) { STICKY } else { 0 }, text.replace('t', "x").replace('T', "-"));
    let part = |range| parse_bits(plain.get(range)?);
    (text.len() == 9 && text.find(['t', 'T']).is_none_or(|at| at == 8)).then_some(())?;
    Some(sticky | part(0..3)? << 6 | part(3..6)? << 3 | part(6..9)?)
}

fn invalid(reason: impl fmt::Display) -> Error {
    Code::InvaldAccessControlList.because(reason)
}

impl AclEntry {
    fn base(is_default: bool, entry_type: AclEntryType, bits: u32) -> Self {
        Self { is_default, entry_type: entry_type.into(), id: String::new(), bits }
    }

    fn key(&self) -> (bool, i32, &str) {
        (self.is_default, self.entry_type, &self.id)
    }

    /// Reads `[default:]type:[id]:rwx`, separated by commas. Entries that are to be removed have no permissions.
    pub(crate) fn parse_all(text: &str, has_bits: bool) -> Result<Vec<Self>> {
        let parse = |text: &str| {
            let (is_default, rest) = text.strip_prefix("default:").map_or((false, text), |rest| (true, rest));
            let mut parts = rest.split(':');
            let entry_type =
                parts.next().and_then(|name| ENTRY_TYPES.iter().position(|known| known.eq_ignore_ascii_case(name)))?
                    as i32;
            let id = parts.next().unwrap_or_default();
            let bits = if has_bits { parse_bits(parts.next()?)? } else { 0 };
            let may_name = entry_type < AclEntryType::Mask.into() && id.len() <= ID_BYTES;
            (parts.all(str::is_empty) && (may_name || id.is_empty())).then(|| Self {
                is_default,
                entry_type,
                id: id.into(),
                bits,
            })
        };
        Code::TooManyAclEntries.unless(text.split(',').count() <= 2 * ENTRIES)?;
        text.split(',')
            .map(|entry| parse(entry.trim()).ok_or_else(|| invalid(format_args!("'{entry}' is no entry."))))
            .collect()
    }

    pub(crate) fn is_default(&self) -> bool {
        self.is_default
    }
}

/// The `mode` of Set Access Control Recursive: what is done with the entries that it gives.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum AclEdit {
    Set,
    Modify,
    Remove,
}

impl AccessControl {
    pub(crate) fn root(creator: &str) -> Self {
        let entries = BASE.map(|entry_type| AclEntry::base(false, entry_type, 0)).into();
        let mut root = Self { owner: creator.into(), group: creator.into(), entries, is_sticky: false };
        root.set_mode(0o777 & !UMASK);
        root
    }

    /// What something new in this directory gets. A default ACL takes the place of the umask.
    pub(crate) fn for_child(&self, owner: &str, is_directory: bool, mode: Option<u32>, umask: u32) -> Self {
        let mode = mode.unwrap_or(if is_directory { 0o777 } else { 0o666 });
        let mut child = Self { owner: owner.into(), group: self.group.clone(), ..Self::root("") };
        let defaults = self.entries.iter().filter(|ace| ace.is_default);
        if defaults.clone().next().is_none() {
            child.set_mode(mode & !umask);
            return child;
        }
        let inherited = defaults.clone().map(|ace| AclEntry { is_default: false, ..ace.clone() });
        child.entries = inherited.chain(defaults.filter(|_| is_directory).cloned()).collect();
        child.set_mode(mode & (child.mode() | STICKY));
        child
    }

    fn bits(&self, is_default: bool, entry_type: AclEntryType) -> Option<u32> {
        Some(self.entries.iter().find(|ace| ace.key() == (is_default, entry_type.into(), ""))?.bits)
    }

    fn put(&mut self, ace: AclEntry) {
        match self.entries.binary_search_by(|found| found.key().cmp(&ace.key())) {
            Ok(at) => self.entries[at] = ace,
            Err(at) => self.entries.insert(at, ace),
        }
    }

    /// The entries that the three parts of a mode stand for, each with its shift.
    fn classes(&self) -> [(AclEntryType, u32); 3] {
        let group =
            if self.bits(false, AclEntryType::Mask).is_some() { AclEntryType::Mask } else { AclEntryType::Group };
        [(AclEntryType::User, 6), (group, 3), (AclEntryType::Other, 0)]
    }

    fn mode(&self) -> u32 {
        self.classes().into_iter().map(|(entry_type, shift)| self.bits(false, entry_type).unwrap_or(0) << shift).sum()
    }

    pub(crate) fn set_mode(&mut self, mode: u32) {
        for (entry_type, shift) in self.classes() {
            self.put(AclEntry::base(false, entry_type, mode >> shift & 7));
        }
        self.is_sticky = mode & STICKY != 0;
    }

    pub(crate) fn permissions(&self) -> String {
        let mode = self.mode();
        let mut text = [6, 3, 0].map(|shift| letters(mode >> shift)).concat();
        if self.is_sticky {
            text.replace_range(8.., if mode & EXECUTE == 0 { "T" } else { "t" });
        }
        text + if self.entries.len() > BASE.len() { "+" } else { "" }
    }

    pub(crate) fn acl(&self) -> String {
        let write = |ace: &AclEntry| {
            let scope = if ace.is_default { "default:" } else { "" };
            format!("{scope}{}:{}:{}", ENTRY_TYPES[ace.entry_type() as usize], ace.id, letters(ace.bits))
        };
        Vec::from_iter(self.entries.iter().map(write)).join(",")
    }

    /// Sets, modifies or removes entries. A file has no default ACL, so it ignores entries for one.
    pub(crate) fn edit(&mut self, edit: AclEdit, given: &[AclEntry], is_directory: bool) -> Result<()> {
        let given = Vec::from_iter(given.iter().filter(|ace| is_directory || !ace.is_default));
        let touches = |is_default| given.iter().any(|ace| ace.is_default == is_default);
        self.entries.retain(|old| match edit {
            AclEdit::Set => !old.is_default && !touches(false),
            AclEdit::Modify => true,
            AclEdit::Remove => given.iter().all(|ace| ace.key() != old.key()),
        });
        if edit != AclEdit::Remove {
            for &ace in &given {
                self.put(ace.clone());
            }
        }
        for entry_type in BASE {
            let bits = self.bits(false, entry_type).ok_or_else(|| invalid("It needs user::, group:: and other::."))?;
            if self.entries.iter().any(|ace| ace.is_default) && self.bits(true, entry_type).is_none() {
                self.put(AclEntry::base(true, entry_type, bits));
            }
        }
        for is_default in [false, true] {
            let scope = || self.entries.iter().filter(|ace| ace.is_default == is_default);
            let has_own_mask = edit != AclEdit::Remove
                && given.iter().any(|ace| ace.key() == (is_default, AclEntryType::Mask.into(), ""));
            let needs_mask = scope().any(|ace| !ace.id.is_empty() || ace.entry_type() == AclEntryType::Mask);
            if touches(is_default) && needs_mask && !has_own_mask {
                let masked = scope().filter(|ace| !ace.id.is_empty() || ace.entry_type() == AclEntryType::Group);
                self.put(AclEntry::base(is_default, AclEntryType::Mask, masked.fold(0, |bits, ace| bits | ace.bits)));
            }
            Code::TooManyAclEntries
                .unless(self.entries.iter().filter(|ace| ace.is_default == is_default).count() <= ENTRIES)?;
        }
        Ok(())
    }

    /// The owner goes by its own entry, a named user by that one, and anyone else by any of their groups or as other.
    pub(crate) fn grants(&self, caller: AclUser, needed: u32) -> bool {
        let mask = self.bits(false, AclEntryType::Mask).unwrap_or(7);
        let has = |bits: u32| (bits | caller.by_role) & needed == needed;
        let of = |entry_type| self.entries.iter().filter(move |ace| !ace.is_default && ace.entry_type() == entry_type);
        if caller.is(&self.owner) {
            return self.bits(false, AclEntryType::User).is_some_and(has);
        } else if let Some(named) = of(AclEntryType::User).find(|ace| !ace.id.is_empty() && caller.is(&ace.id)) {
            return has(named.bits & mask);
        }
        of(AclEntryType::Group)
            .any(|ace| caller.is_in(if ace.id.is_empty() { &self.group } else { &ace.id }) && has(ace.bits & mask))
            || self.bits(false, AclEntryType::Other).is_some_and(has)
    }

    pub(crate) fn require(&self, caller: AclUser, needed: u32, path: &str) -> Result<()> {
        match !caller.is_checked || self.grants(caller, needed) {
            true => Ok(()),
            false => Err(caller.refusal(format_args!("lacks {} on '/{path}'", letters(needed)))),
        }
    }

    pub(crate) fn require_owner(&self, caller: AclUser, path: &str) -> Result<()> {
        if !caller.must_own || caller.is(&self.owner) {
            Ok(())
        } else {
            Err(caller.refusal(format_args!("does not own '/{path}'")))
        }
    }

    /// With the sticky bit, only this directory's owner and the child's may delete or rename the child.
    pub(crate) fn check_sticky_bit(&self, caller: AclUser, child: &Self, path: &str) -> Result<()> {
        if self.is_sticky && caller.is_checked && !caller.is(&self.owner) {
            child.require_owner(caller, path)
        } else {
            Ok(())
        }
    }
}

//! What an account makes of a request before any handler runs: its version, its caller, its resource and its operation.

use percent_encoding::percent_decode_str;
use smalt_auth::rbac::Grants;
use smalt_auth::{Action, Principal, bearer, sas, shared_key};
use smalt_protocol::{Address, Code, Error, Request, Result, Version};

use crate::destination::Destination;
use crate::{Account, Handler, OperationSpec, Resource, Service};

/// One account of one service, judging requests.
#[derive(Clone, Copy)]
pub(crate) struct Admission<'a> {
    pub(crate) service: &'static Service,
    pub(crate) account: &'a Account,
}

impl Admission<'_> {
    pub(crate) fn resource(&self, request: &mut Request, address: &Address) -> Result<Resource> {
        let path = percent_decode_str(address.resource(request)).decode_utf8();
        let path = path.map_err(|_| Code::InvalidUri.because("Its path is not UTF-8."))?.into_owned();
        (self.service.resolve)(request, &path, &self.account.settings)
    }

    /// The version that a request is served under.
    pub(crate) async fn version(&self, request: &Request) -> Result<Version> {
        if let Some(version) = request.header_as("x-ms-version")?.or(request.is_for_website.then_some(Version::NEWEST))
        {
            return Ok(version);
        }
        if request.parameter("sig").is_some() {
            let asked = request.parameter_with("api-version", |version| version.parse().ok())?;
            return Ok(asked.or_else(|| request.parameter("sv")?.parse().ok()).unwrap_or(Version::OLDEST));
        }
        match self.account.properties().await?.default_version.and_then(|version| version.parse().ok()) {
            Some(version) => Ok(version),
            None if self.service.needs_version && request.has("authorization") => {
                Err(Error::missing_header("x-ms-version"))
            }
            None => Ok(Version::OLDEST),
        }
    }

    /// A key signs the request as it was sent, and a SAS signs the resource that it names.
    pub(crate) async fn authenticate(
        &self,
        request: &mut Request,
        address: &Address,
        version: Version,
    ) -> Result<(Principal, Resource)> {
        // The one operation that a website has is for anyone.
        if request.is_from_console || request.is_for_website {
            return Ok((Principal::Owner, self.resource(request, address)?));
        }
        let has_user_sas = request.parameter("sduoid").is_some() && request.parameter("sig").is_some();
        if let Some(header) = request.header("authorization").filter(|_| !has_user_sas) {
            let realm = self.account.realm();
            let principal = match bearer::of(request) {
                Some(token) => {
                    let user = bearer::verify(&realm, request, version, token)?;
                    let roles = self.roles_of(&user);
                    Principal::User(user, roles)
                }
                None => {
                    self.check_keys_allowed()?;
                    shared_key::verify(&realm, request, address, version, header).map(|()| Principal::Owner)?
                }
            };
            return Ok((principal, self.resource(request, address)?));
        }
        let resource = self.resource(request, address)?;
        let principal = match request.parameter("sig") {
            Some(_) => self.verify_sas(request, &resource).await?,
            None => Principal::Anonymous,
        };
        Ok((principal, resource))
    }

    fn check_keys_allowed(&self) -> Result<()> {
        Code::KeyBasedAuthenticationNotPermitted.unless(!self.account.settings.features.forbids_shared_key)
    }

    /// A user whom nothing declares, and whose token is not the tenant's, is bound by no role.
    fn roles_of(&self, user: &bearer::User) -> Option<Grants> {
        let (settings, directory) = (&self.account.settings, &self.account.settings.keys.tenant.directory);
        let declared = directory.identity(&user.object_id).filter(|_| !user.is_vouched_for);
        let object_id =
            declared.map(|identity| &identity.object_id).or(user.is_vouched_for.then_some(&user.object_id))?;
        Some(directory.grants(object_id, &user.groups, settings.scope(self.service.name), self.account.now()))
    }

    async fn verify_sas(&self, request: &Request, resource: &Resource) -> Result<Principal> {
        if !sas::is_delegated(request) {
            self.check_keys_allowed()?;
        }
        let realm = self.account.realm();
        let signed = sas::verify(&realm, request, |version| (self.service.sas_scope)(request, resource, version))?;
        let parent = match signed.needs_policies_of() {
            Some(name) => self.account.find_parent(name).await?,
            None => None,
        };
        let roles = signed.signer.as_ref().and_then(|signer| self.roles_of(signer));
        signed.principal(parent.as_ref().map_or(&[], |parent| parent.access_at(self.account.now()).1), roles)
    }

    async fn authorize(
        &self,
        principal: &mut Principal,
        request: &Request,
        action: Action,
        parent: &str,
        version: Version,
    ) -> Result<()> {
        if !matches!(principal, Principal::Anonymous) {
            let has_acls = principal.roles().is_some() && (self.service.has_acls)(self.account, parent);
            principal.authorize(action, parent, has_acls)?;
            let names_user = |field| request.parameter(field).is_some_and(|id| !id.is_empty());
            let acts_for_user = has_acls
                && matches!(principal, Principal::ServiceSas { .. })
                && (names_user("saoid") || names_user("suoid"));
            return if acts_for_user { principal.require(Action::ActForUser) } else { Ok(()) };
        }
        let is_forbidden = self.account.settings.features.forbids_public_access && action.needs().public.is_some();
        if let Some(needed) = action.needs().public.filter(|_| !is_forbidden)
            && let Some(parent) = self.account.find_parent(parent).await?
            && parent.access_at(self.account.now()).0 >= needed
        {
            return Ok(());
        }
        // Before Azure had a challenge to send, it hid the resource.
        let challenge = bearer::challenge(&self.account.realm(), version, Code::NoAuthenticationInformation);
        if is_forbidden {
            let reason = Code::PublicAccessNotPermitted;
            return Err(challenge.map_or(reason.into(), |challenge| challenge.because(reason.message())));
        }
        Err(challenge.unwrap_or_else(|| {
            Code::ResourceNotFound.because("Or it is not public: the request carries no credentials.")
        }))
    }

    /// Finds the operation, and checks that this caller may run it here.
    pub(crate) async fn admit(
        &self,
        request: &Request,
        resource: &Resource,
        destination: &Destination,
        principal: &mut Principal,
        version: Version,
    ) -> Result<(&'static OperationSpec, Handler)> {
        let operation = self.service.route(request, resource.level)?;
        let handler = operation.handler.ok_or_else(|| operation.refusal())?;
        self.authorize(principal, request, operation.action, &resource.parent, version).await?;
        if !version.since(operation.since) {
            let reason = format_args!("{} needs version {} or a later one.", operation.name, operation.since);
            return Err(Code::InvalidHeaderValue.for_header("x-ms-version", &version.to_string()).because(reason));
        }
        if operation.writes {
            destination.check_writable()?;
        }
        match self.service.refused_headers.iter().find(|(header, _)| request.has(header)) {
            Some((header, feature)) => Err(Error::not_built(format_args!("{feature} ({header})"))),
            None => Ok((&operation.spec, handler)),
        }
    }
}

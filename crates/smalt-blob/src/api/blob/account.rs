//! Operations on the account as a whole.

use smalt_object::reply::Reply;
use smalt_protocol::{Code, Response, Result, Version};
use smalt_service::Call;
use smalt_service::properties::{Properties, Retention, Sections};

use crate::api::wire::actor::acl_user;
use crate::namespace::names::WEB;
use crate::rules;
use crate::rules::policy::AccountPolicy;

pub(crate) async fn get_properties(call: &Call) -> Result<Response> {
    let properties = call.account.properties().await?;
    let days = AccountPolicy::new(&call.account, &properties).soft_delete_days.map(u32::cast_signed);
    let retention = Retention { enabled: days.is_some(), days, ..properties.delete_retention.unwrap_or_default() };
    Ok(properties.reply(Sections::Blob, |xml| {
        if call.version.since(Version::BLOB_SOFT_DELETE) {
            xml.element("DeleteRetentionPolicy", |xml| {
                retention.write(xml);
                xml.optional(
                    "AllowPermanentDelete",
                    call.version.since(Version::PERMANENT_DELETE).then_some(retention.allow_permanent_delete),
                );
            });
        }
        if call.version.since(Version::STATIC_WEBSITES) {
            xml.element("StaticWebsite", |xml| properties.static_website.clone().unwrap_or_default().write(xml));
        }
        xml.optional("DefaultServiceVersion", properties.default_version.as_ref());
    }))
}

pub(crate) async fn set_properties(call: &Call) -> Result<Response> {
    let properties = Properties::read(call, Sections::Blob).await?;
    if properties.static_website.as_ref().is_some_and(|website| website.enabled) {
        match rules::containers::create(&call.account, call.store(), call.account.new_parent(WEB), acl_user(call)).await
        {
            Err(error) if error.code() != Code::ContainerAlreadyExists => return Err(error),
            _ => {}
        }
    }
    properties.store(call).await
}

pub(crate) async fn information(call: &Call) -> Result<Response> {
    let features = &call.account.settings.features;
    let response = Response::ok().header("x-ms-sku-name", features.sku_name()).header("x-ms-account-kind", "StorageV2");
    Ok(Reply::new(call, response)
        .since(Version::HIERARCHICAL_NAMESPACE_SHOWN, "x-ms-is-hns-enabled", Some(features.hierarchical_namespace))
        .done())
}

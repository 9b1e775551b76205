//! Translates constructs that only Google's internal compiler or the latest protoc accepts.

use wire::Fields;

use crate::model::{
    EDITION_2024, EDITION_2026, EDITION_UNSTABLE, ExpectedSymbolKind, FileProto, OptionTarget, Syntax, codec,
    format_edition, tag,
};
use crate::{Repair, well_known};

pub(super) fn translate_dialect(file: &mut FileProto, repairs: &mut Vec<Repair>) {
    if file.iter_imports().any(|name| name == "net/proto2/proto/descriptor.proto") {
        extend_public_options(file, repairs);
    }
    match file.syntax() {
        Syntax::Proto2 | Syntax::Proto3 => drop_features(file, repairs),
        Syntax::Editions(edition @ (EDITION_2026 | EDITION_UNSTABLE)) if has_only_features_of_2024(file) => {
            file.edition = Some(EDITION_2024);
            repairs.push(Repair::EditionLowered { from: format_edition(edition) });
        }
        Syntax::Editions(_) => {}
    }
}

/// Google's internal descriptor.proto has the package `proto2`, whose extensions public compilers do not treat as
/// options.
fn extend_public_options(file: &mut FileProto, repairs: &mut Vec<Repair>) {
    file.for_each_reference_mut(|_, name, expected_kind| {
        let Some(short_name) = name.strip_prefix(".proto2.").filter(|_| *expected_kind == ExpectedSymbolKind::Extendee)
        else {
            return;
        };
        let new_name = format!("google.protobuf.{short_name}");
        if OptionTarget::ALL.iter().any(|target| target.get_options_type_name() == new_name) {
            let old_name = std::mem::replace(name, format!(".{new_name}"));
            let repair = Repair::TypeReplaced { from: old_name[1..].to_owned(), to: new_name };
            if !repairs.contains(&repair) {
                repairs.push(repair);
            }
        }
    });
}

fn drop_features(file: &mut FileProto, repairs: &mut Vec<Repair>) {
    let mut count = 0;
    file.for_each_options(|target, options| {
        count += options.iter_fields().filter(|option| option.number == target.get_features_number()).count()
    });
    if count > 0 {
        file.for_each_options_mut(|_, target, options| {
            options.retain_numbers(|number| number != target.get_features_number())
        });
        repairs.push(Repair::FeaturesDropped { count });
    }
}

/// The features that affect the wire format have the same defaults in all three editions.
fn has_only_features_of_2024(file: &FileProto) -> bool {
    let mut is_supported = true;
    file.for_each_options(|target, options| {
        is_supported &= options
            .iter_fields()
            .filter(|option| option.number == target.get_features_number())
            .flat_map(iter_nested_fields)
            .all(is_in_2024);
    });
    is_supported
}

fn is_in_2024(feature: wire::Field<'_>) -> bool {
    let index = well_known::get_index();
    let [language_extension, ..] = index.find_extensions("google.protobuf.FeatureSet", feature.number as i32) else {
        return feature.number < tag::ENFORCE_NAMING_STYLE;
    };
    iter_nested_fields(feature).all(|setting| {
        let declared_field = index
            .get_symbol(language_extension.field.type_name())
            .and_then(|feature_set| feature_set.find_field(setting.number as i32));
        let options = declared_field.into_iter().flat_map(|field| field.options.iter_fields());
        let introduced_edition = options
            .filter(|field| field.number == tag::FEATURE_SUPPORT)
            .flat_map(iter_nested_fields)
            .find(|field| field.number == 1);
        introduced_edition.is_some_and(|edition| {
            codec::expect_varint(edition.value).is_ok_and(|number| number <= EDITION_2024 as u64)
        })
    })
}

fn iter_nested_fields(field: wire::Field<'_>) -> impl Iterator<Item = wire::Field<'_>> {
    Fields::new(codec::expect_bytes(field.value).unwrap_or_default()).flatten()
}

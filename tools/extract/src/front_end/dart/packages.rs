//! Finds the package of each file: in the `.pb.dart` file beside it, or else from the references to its types.

use std::collections::{BTreeMap, HashMap, HashSet};

use schema::model::{Declaration, FileProto};

use crate::front_end::interface::{Member, SiblingReader};
use crate::location::InputPath;

const WELL_KNOWN_PACKAGE: &str = "google.protobuf";

/// Sets the package of each of `protos`, and returns for each whether generated code states it.
pub fn assign_packages(
    members: &[&Member],
    protos: &mut [FileProto],
    file_suffix: &str,
    read_siblings: SiblingReader,
) -> Vec<bool> {
    let build_sibling_path = |member: &&Member| {
        let replace_suffix =
            |path: &str| path.strip_suffix(file_suffix).map_or(path.into(), |stem| format!("{stem}.pb.dart"));
        InputPath { input: replace_suffix(&member.input_path.input), member: replace_suffix(&member.input_path.member) }
    };
    let sibling_indexes: BTreeMap<_, _> = members.iter().map(build_sibling_path).zip(0..).collect();
    let mut packages: Vec<Option<String>> = vec![None; protos.len()];
    for sibling in read_siblings(&|input_path| sibling_indexes.contains_key(input_path)) {
        packages[sibling_indexes[&sibling.input_path]] = read_package(&String::from_utf8_lossy(&sibling.bytes));
    }
    let is_stated = packages.iter().map(Option::is_some).collect();
    infer_packages(protos, &mut packages);
    for (proto, package) in protos.iter_mut().zip(packages) {
        proto.package = package.filter(|package| !package.is_empty());
    }
    is_stated
}

/// The package is the last string in `PackageName(_omitMessageNames ? '' : 'shop.v1')`, or in its older forms.
fn read_package(text: &str) -> Option<String> {
    let (_, arguments) = text.split_once("PackageName(")?;
    let (arguments, _) = arguments.split_once("createEmptyInstance")?;
    arguments.split('\'').skip(1).step_by(2).last().map(str::to_owned)
}

/// Sets each unknown package to the scope in which most unresolved references name the file's top-level types.
fn infer_packages(protos: &[FileProto], packages: &mut [Option<String>]) {
    let known_types: HashSet<_> = protos
        .iter()
        .zip(&*packages)
        .filter_map(|(proto, package)| Some((proto, package.as_deref()?)))
        .flat_map(|(proto, package)| proto.iter_top_level().map(move |declaration| (package, declaration.name())))
        .collect();
    let references: HashSet<_> = protos
        .iter()
        .flat_map(FileProto::list_declarations)
        .flat_map(list_type_names)
        .filter_map(split_top_level_name)
        .filter(|reference| !known_types.contains(reference))
        .collect();
    let mut scopes_by_name: HashMap<_, Vec<_>> = HashMap::new();
    references.into_iter().for_each(|(scope, name)| scopes_by_name.entry(name).or_default().push(scope));
    // A name that several files declare, or that occurs in several scopes, identifies no package.
    let mut declaration_counts: HashMap<_, usize> = HashMap::new();
    for (proto, _) in protos.iter().zip(&*packages).filter(|(_, package)| package.is_none()) {
        proto.iter_top_level().for_each(|declaration| *declaration_counts.entry(declaration.name()).or_default() += 1);
    }
    for (proto, package) in protos.iter().zip(packages).filter(|(_, package)| package.is_none()) {
        if proto.name.starts_with("google/protobuf/") && proto.name.matches('/').count() == 2 {
            *package = Some(WELL_KNOWN_PACKAGE.to_owned());
            continue;
        }
        let mut vote_counts: BTreeMap<&str, usize> = BTreeMap::new();
        for name in proto.iter_top_level().map(Declaration::name).filter(|name| declaration_counts[name] == 1) {
            if let Some([scope]) = scopes_by_name.get(name).map(Vec::as_slice) {
                *vote_counts.entry(scope).or_default() += 1;
            }
        }
        *package = vote_counts.into_iter().max_by_key(|&(_, count)| count).map(|(scope, _)| scope.to_owned());
    }
}

fn list_type_names(declaration: Declaration<'_>) -> Vec<&str> {
    match declaration {
        Declaration::Message(message) => message.field.iter().filter_map(|field| field.type_name.as_deref()).collect(),
        Declaration::Service(service) => {
            service.method.iter().flat_map(|method| [&*method.input_type, &*method.output_type]).collect()
        }
        _ => Vec::new(),
    }
}

/// Splits `.shop.v1.Cart.Item` into `shop.v1` and `Cart`, by the convention that only type names are capitalized.
fn split_top_level_name(type_name: &str) -> Option<(&str, &str)> {
    let (dot_index, _) =
        type_name.match_indices('.').find(|(index, _)| type_name[index + 1..].starts_with(char::is_uppercase))?;
    let scope = type_name[..dot_index].trim_start_matches('.');
    (scope != WELL_KNOWN_PACKAGE).then_some((scope, type_name[dot_index + 1..].split('.').next()?))
}

//! Prints inferred declarations as `.proto` source, and omits those that protobuf cannot declare.

use std::collections::{BTreeMap, HashSet};

use prost_reflect::{DescriptorPool, EnumDescriptor, FileDescriptor, MessageDescriptor};
use schema::model::{get_parent_scope, get_short_name, is_identifier, join_name};

use super::collector::MethodShape;
use super::shape::{FieldShape, InferredType, MessageShape};
use crate::census::inference::suggest_enum_value;

const HEADER: &str = "// Inferred from traffic by protocensus. The names are placeholders, and each type is a guess.\n";

pub struct OverlayWriter<'a> {
    pool: &'a DescriptorPool,
    /// By file name. The pool cannot tell, because it lowers editions to proto2.
    is_proto2: &'a dyn Fn(&str) -> bool,
    files: BTreeMap<String, OverlayFile>,
    new_type_names: HashSet<String>,
}

struct OverlayFile {
    package: String,
    is_proto2: bool,
    root: Block,
}

#[derive(Default)]
struct Block {
    lines: Vec<String>,
    /// By heading, such as `message Order`.
    children: BTreeMap<String, Block>,
}

impl<'a> OverlayWriter<'a> {
    pub fn new(pool: &'a DescriptorPool, is_proto2: &'a dyn Fn(&str) -> bool) -> Self {
        Self { pool, is_proto2, files: BTreeMap::new(), new_type_names: HashSet::new() }
    }

    pub fn add_fields(&mut self, message: &MessageDescriptor, shape: &MessageShape) {
        let is_proto2 = (self.is_proto2)(message.parent_file().name());
        for (&number, field) in shape.fields.iter().filter(|_| !message.is_map_entry()) {
            let is_reserved = message.reserved_ranges().any(|range| range.contains(&number));
            let Some(field_type) = field.infer_type(number, is_proto2).filter(|_| !is_reserved) else { continue };
            let is_extension = message.extension_ranges().any(|range| range.contains(&number));
            let extend_heading = is_extension.then(|| format!("extend .{}", message.full_name()));
            let block = self.open_type(&message.parent_file(), "message", message.full_name());
            block.add_field(number, field, field_type, is_proto2, extend_heading);
        }
    }

    pub fn add_enum_value(&mut self, enumeration: &EnumDescriptor, number: i32) {
        if !enumeration.reserved_ranges().any(|range| range.contains(&number)) {
            let block = self.open_type(&enumeration.parent_file(), "enum", enumeration.full_name());
            block.lines.push(suggest_enum_value(enumeration, number).line);
        }
    }

    /// Ignores a `path` that is not `/package.Service/Method`, since it becomes source and a file name.
    pub fn add_method(&mut self, path: &str, shape: &MethodShape) {
        let Some((service, method)) = path.strip_prefix('/').and_then(|path| path.split_once('/')) else { return };
        if !service.split('.').chain([method]).all(is_identifier) {
            return;
        }
        let (package, service_name) = (get_parent_scope(service), get_short_name(service));
        let file_name = match self.pool.get_service_by_name(service) {
            Some(descriptor) => descriptor.parent_file().name().to_owned(),
            None => join_name(package, "inferred").replace('.', "/") + ".proto",
        };
        let is_server_streaming = shape.is_server_streaming || (shape.is_streaming && !shape.is_client_streaming);
        let sides = [
            ("Request", &shape.request, shape.is_client_streaming),
            ("Response", &shape.response, is_server_streaming),
        ];
        let [input, output] = sides.map(|(suffix, shape, is_streaming)| {
            let type_name = self.allocate_type_name(package, service_name, format!("{method}{suffix}"));
            let file = self.open_file(&file_name, package);
            let is_proto2 = file.is_proto2;
            file.root.open_child(format!("message {}", get_short_name(&type_name))).add_fields(shape, is_proto2);
            format!("{}.{type_name}", if is_streaming { "stream " } else { "" })
        });
        let block = self.open_file(&file_name, package).root.open_child(format!("service {service_name}"));
        block.lines.push(format!("rpc {method}({input}) returns ({output});"));
    }

    /// Returns the source of each file by name.
    pub fn into_sources(self) -> BTreeMap<String, String> {
        let format_file = |file: OverlayFile| {
            let mut source = format!("{HEADER}syntax = \"proto{}\";\n", if file.is_proto2 { 2 } else { 3 });
            if !file.package.is_empty() {
                source += &format!("\npackage {};\n", file.package);
            }
            file.root.write_source("", &mut source);
            source
        };
        self.files.into_iter().map(|(name, file)| (name, format_file(file))).collect()
    }

    /// Returns an unused full name, which is `name` prefixed with `service_name` as often as necessary.
    fn allocate_type_name(&mut self, package: &str, service_name: &str, mut name: String) -> String {
        loop {
            let full_name = join_name(package, &name);
            let is_declared =
                self.pool.get_message_by_name(&full_name).is_some() || self.pool.get_enum_by_name(&full_name).is_some();
            if !is_declared && name != service_name && self.new_type_names.insert(full_name.clone()) {
                return full_name;
            }
            name.insert_str(0, service_name);
        }
    }

    fn open_file(&mut self, name: &str, package: &str) -> &mut OverlayFile {
        let create_file =
            || OverlayFile { package: package.into(), is_proto2: (self.is_proto2)(name), root: Block::default() };
        self.files.entry(name.into()).or_insert_with(create_file)
    }

    /// Redeclares the type `full_name` inside its enclosing messages.
    fn open_type(&mut self, file: &FileDescriptor, keyword: &str, full_name: &str) -> &mut Block {
        let local_name = full_name[file.package_name().len()..].trim_start_matches('.');
        let parent_names = get_parent_scope(local_name).split_terminator('.');
        let root = &mut self.open_file(file.name(), file.package_name()).root;
        let parent = parent_names.fold(root, |block, name| block.open_child(format!("message {name}")));
        parent.open_child(format!("{keyword} {}", get_short_name(local_name)))
    }
}

impl Block {
    fn open_child(&mut self, heading: String) -> &mut Self {
        self.children.entry(heading).or_default()
    }

    fn add_fields(&mut self, shape: &MessageShape, is_proto2: bool) {
        for (&number, field) in &shape.fields {
            if let Some(field_type) = field.infer_type(number, is_proto2) {
                self.add_field(number, field, field_type, is_proto2, None);
            }
        }
    }

    fn add_field(
        &mut self,
        number: u32,
        field: &FieldShape,
        field_type: InferredType,
        is_proto2: bool,
        extend_heading: Option<String>,
    ) {
        let label = match field_type {
            InferredType::Packed(_) => "repeated ",
            _ => field.inference.select_label(is_proto2),
        };
        let nested_name = format!("Unknown{number}");
        if let InferredType::Message = field_type {
            self.open_child(format!("message {nested_name}")).add_fields(&field.nested_message, is_proto2);
        }
        let parent = match extend_heading {
            Some(heading) => self.open_child(heading),
            None => self,
        };
        let type_name = match field_type {
            InferredType::Scalar(name) | InferredType::Packed(name) => name,
            InferredType::Message => &nested_name,
            InferredType::Group => {
                let group = parent.open_child(format!("{label}group {nested_name} = {number}"));
                return group.add_fields(&field.nested_message, is_proto2);
            }
        };
        parent.lines.push(format!("{label}{type_name} unknown_{number} = {number};"));
    }

    fn write_source(&self, indent: &str, source: &mut String) {
        self.lines.iter().for_each(|line| *source += &format!("{indent}{line}\n"));
        for (heading, child) in &self.children {
            let separator = if source.ends_with("{\n") { "" } else { "\n" };
            *source += &format!("{separator}{indent}{heading} {{\n");
            child.write_source(&format!("{indent}  "), source);
            *source += &format!("{indent}}}\n");
        }
    }
}

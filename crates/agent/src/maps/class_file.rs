//! Small edits of a class file. None of them moves an instruction, so branches and stack maps stay as they are.

const UTF8: u8 = 1;
const CLASS: u8 = 7;
pub const FIELD: u8 = 9;
pub const METHOD: u8 = 10;
pub const INTERFACE_METHOD: u8 = 11;
const NAME_AND_TYPE: u8 = 12;

pub struct ClassFile {
    version: Vec<u8>,
    /// Each constant with its tag, by its number. Number 0 is empty, and so is the one after a long or a double.
    constants: Vec<Vec<u8>>,
    /// The flags, the class, its superclass and its interfaces.
    lineage: Vec<u8>,
    fields: Vec<Member>,
    methods: Vec<Member>,
    attributes: Vec<u8>,
}

struct Member {
    flags: u16,
    name: u16,
    descriptor: u16,
    /// The name and the content of each.
    attributes: Vec<(u16, Vec<u8>)>,
}

/// The body of a method.
pub struct Code {
    pub max_stack: u16,
    max_locals: u16,
    pub instructions: Vec<u8>,
    /// The handlers of exceptions, the lines and the stack maps.
    tables: Vec<u8>,
}

impl Code {
    /// Gives the method other instructions, which neither branch nor catch.
    pub fn replace(&mut self, instructions: Vec<u8>) {
        self.instructions = instructions;
        self.tables = vec![0; 4];
    }

    /// Where each instruction starts. `None` for a switch or a wide instruction, which no method that we edit has.
    pub fn starts(&self) -> Option<Vec<usize>> {
        let (mut starts, mut at) = (Vec::new(), 0);
        while let Some(opcode) = self.instructions.get(at) {
            starts.push(at);
            at += match opcode {
                170 | 171 | 196 => return None,
                16 | 18 | 21..=25 | 54..=58 | 169 | 188 => 2,
                17 | 19 | 20 | 132 | 153..=168 | 178..=184 | 187 | 189 | 192 | 193 | 198 | 199 => 3,
                197 => 4,
                185 | 186 | 200 | 201 => 5,
                _ => 1,
            };
        }
        Some(starts)
    }
}

struct Cursor<'b>(&'b [u8]);

impl Cursor<'_> {
    fn bytes(&mut self, length: usize) -> Option<Vec<u8>> {
        Some(self.0.split_off(..length)?.to_vec())
    }

    fn peek(&self, at: usize) -> Option<usize> {
        Some(u16::from_be_bytes(*self.0.get(at..)?.first_chunk()?).into())
    }

    fn number(&mut self) -> Option<u16> {
        Some(u16::from_be_bytes(self.bytes(2)?.try_into().ok()?))
    }

    /// Bytes that follow their length.
    fn block(&mut self) -> Option<Vec<u8>> {
        let length = u32::from_be_bytes(self.bytes(4)?.try_into().ok()?);
        self.bytes(length as usize)
    }

    fn members(&mut self) -> Option<Vec<Member>> {
        let mut members = Vec::new();
        for _ in 0..self.number()? {
            let (flags, name, descriptor) = (self.number()?, self.number()?, self.number()?);
            let attributes = (0..self.number()?)
                .map(|_| Some((self.number()?, self.block()?)))
                .collect::<Option<_>>()?;
            members.push(Member {
                flags,
                name,
                descriptor,
                attributes,
            });
        }
        Some(members)
    }
}

fn numbers(numbers: &[u16]) -> Vec<u8> {
    numbers
        .iter()
        .flat_map(|number| number.to_be_bytes())
        .collect()
}

fn block(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

impl ClassFile {
    /// A public final class with nothing in it.
    pub fn empty(name: &str) -> ClassFile {
        let (version, constants) = (numbers(&[0xcafe, 0xbabe, 0, 52]), vec![Vec::new()]);
        let mut file = ClassFile {
            version,
            constants,
            lineage: Vec::new(),
            fields: Vec::new(),
            methods: Vec::new(),
            attributes: numbers(&[0]),
        };
        file.lineage = numbers(&[
            0x0031,
            file.add_class(name),
            file.add_class("java/lang/Object"),
            0,
        ]);
        file
    }

    pub fn parse(bytes: &[u8]) -> Option<ClassFile> {
        let mut cursor = Cursor(bytes);
        let (version, count) = (cursor.bytes(8)?, usize::from(cursor.number()?));
        let mut constants = vec![Vec::new()];
        while constants.len() < count {
            let tag = *cursor.0.first()?;
            let length = match tag {
                UTF8 => 2 + cursor.peek(1)?,
                CLASS | 8 | 16 | 19 | 20 => 2,
                15 => 3,
                3 | 4 | FIELD..=NAME_AND_TYPE | 17 | 18 => 4,
                5 | 6 => 8,
                _ => return None,
            };
            constants.push(cursor.bytes(1 + length)?);
            if matches!(tag, 5 | 6) {
                constants.push(Vec::new());
            }
        }
        let lineage = cursor.bytes(8 + 2 * cursor.peek(6)?)?;
        let (fields, methods) = (cursor.members()?, cursor.members()?);
        Some(ClassFile {
            version,
            constants,
            lineage,
            fields,
            methods,
            attributes: cursor.0.to_vec(),
        })
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut bytes = [
            &self.version[..],
            &numbers(&[self.constants.len() as u16]),
            &self.constants.concat(),
            &self.lineage,
        ]
        .concat();
        for members in [&self.fields, &self.methods] {
            bytes.extend(numbers(&[members.len() as u16]));
            for member in members {
                bytes.extend(numbers(&[
                    member.flags,
                    member.name,
                    member.descriptor,
                    member.attributes.len() as u16,
                ]));
                for (name, content) in &member.attributes {
                    bytes.extend(numbers(&[*name]));
                    bytes.extend(block(content));
                }
            }
        }
        bytes.extend(&self.attributes);
        bytes
    }

    fn add(&mut self, tag: u8, content: Vec<u8>) -> u16 {
        self.constants.push([vec![tag], content].concat());
        self.constants.len() as u16 - 1
    }

    fn add_text(&mut self, text: &str) -> u16 {
        self.add(
            UTF8,
            [&numbers(&[text.len() as u16]), text.as_bytes()].concat(),
        )
    }

    fn add_class(&mut self, name: &str) -> u16 {
        let name = self.add_text(name);
        self.add(CLASS, numbers(&[name]))
    }

    /// The operand of an instruction that uses this field or method.
    pub fn reference(&mut self, tag: u8, class: &str, name: &str, descriptor: &str) -> [u8; 2] {
        let signature = numbers(&[self.add_text(name), self.add_text(descriptor)]);
        let parts = numbers(&[self.add_class(class), self.add(NAME_AND_TYPE, signature)]);
        self.add(tag, parts).to_be_bytes()
    }

    fn text(&self, number: usize) -> Option<&str> {
        str::from_utf8(self.constants.get(number)?.get(3..)?).ok()
    }

    /// The name of the field or method that this operand refers to.
    pub fn name_of_reference(&self, operand: &[u8]) -> Option<&str> {
        let part = |number: usize, at: usize| Cursor(self.constants.get(number)?).peek(at);
        self.text(part(part(Cursor(operand).peek(0)?, 3)?, 1)?)
    }

    fn member(&mut self, flags: u16, name: &str, descriptor: &str) -> Member {
        Member {
            flags,
            name: self.add_text(name),
            descriptor: self.add_text(descriptor),
            attributes: Vec::new(),
        }
    }

    pub fn add_field(&mut self, name: &str, descriptor: &str) {
        const PRIVATE_TRANSIENT_SYNTHETIC: u16 = 0x1082;
        if !self
            .fields
            .iter()
            .any(|field| self.text(field.name.into()) == Some(name))
        {
            let field = self.member(PRIVATE_TRANSIENT_SYNTHETIC, name, descriptor);
            self.fields.push(field);
        }
    }

    pub fn add_native(&mut self, name: &str, descriptor: &str) {
        const PUBLIC_STATIC_NATIVE: u16 = 0x0109;
        let method = self.member(PUBLIC_STATIC_NATIVE, name, descriptor);
        self.methods.push(method);
    }

    /// Edits each method of this name, and tells how many there are.
    pub fn edit(
        &mut self,
        name: &str,
        edit: &dyn Fn(&mut ClassFile, &mut Code) -> Option<()>,
    ) -> Option<usize> {
        let mut count = 0;
        for index in 0..self.methods.len() {
            let method = &self.methods[index];
            if self.text(method.name.into()) != Some(name) {
                continue;
            }
            let place = method
                .attributes
                .iter()
                .position(|(name, _)| self.text((*name).into()) == Some("Code"))?;
            let mut cursor = Cursor(&method.attributes[place].1);
            let (max_stack, max_locals, instructions) =
                (cursor.number()?, cursor.number()?, cursor.block()?);
            let mut code = Code {
                max_stack,
                max_locals,
                instructions,
                tables: cursor.0.to_vec(),
            };
            edit(self, &mut code)?;
            self.methods[index].attributes[place].1 = [
                numbers(&[code.max_stack, code.max_locals]),
                block(&code.instructions),
                code.tables,
            ]
            .concat();
            count += 1;
        }
        Some(count)
    }
}

//! `InputSerialization` and `OutputSerialization`.

use std::collections::HashMap;

use arrow_schema::{DataType, Field, TimeUnit};
use serde::Deserialize;
use smalt_protocol::{Error, Result};

/// Of a separator, a quote or an escape.
const MARK_BYTES: usize = 16;
const ARROW_FIELDS: usize = 4096;

#[derive(Clone)]
pub(crate) struct Delimited {
    pub(crate) column_separator: String,
    pub(crate) record_separator: String,
    pub(crate) quote: String,
    /// Empty if a quote is doubled.
    pub(crate) escape: String,
    pub(crate) has_headers: bool,
}

#[derive(Clone)]
pub(crate) enum Input {
    Delimited(Delimited),
    Json { separator: String },
    Parquet,
}

pub(crate) enum Output {
    Delimited(Delimited),
    Json { separator: String },
    Arrow(Vec<Field>),
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Serialization {
    format: Option<Format>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Format {
    r#type: String,
    #[serde(default)]
    delimited_text_configuration: Settings,
    #[serde(default)]
    json_text_configuration: Settings,
    #[serde(default)]
    arrow_configuration: ArrowConfiguration,
}

/// One that is empty has its default.
#[derive(Default, Deserialize)]
struct Settings(HashMap<String, String>);

#[derive(Default, Deserialize)]
struct ArrowConfiguration {
    #[serde(rename = "Schema", default)]
    schema: ArrowSchema,
}

#[derive(Default, Deserialize)]
struct ArrowSchema {
    #[serde(rename = "Field", default)]
    fields: Vec<Settings>,
}

impl Settings {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn mark(&self, name: &str, default: &str) -> Result<String> {
        match self.get(name).unwrap_or(default) {
            mark if mark.len() > MARK_BYTES => Err(Error::invalid_element(name, mark).because("It may have 16 bytes.")),
            mark => Ok(mark.into()),
        }
    }

    fn parsed<T: std::str::FromStr + Default>(&self, name: &str) -> Result<T> {
        let parse =
            |text: &str| text.trim().to_ascii_lowercase().parse().map_err(|_| Error::invalid_element(name, text));
        self.get(name).map_or_else(|| Ok(T::default()), parse)
    }

    fn delimited(&self) -> Result<Delimited> {
        Ok(Delimited {
            column_separator: self.mark("ColumnSeparator", ",")?,
            record_separator: self.mark("RecordSeparator", "\n")?,
            quote: self.mark("FieldQuote", "\"")?,
            escape: self.mark("EscapeChar", "")?,
            has_headers: self.parsed("HasHeaders")?,
        })
    }

    fn arrow_field(&self) -> Result<Field> {
        let name = self.get("Type").unwrap_or_default();
        let kind = match &*name.trim().to_ascii_lowercase() {
            "int64" => DataType::Int64,
            "bool" => DataType::Boolean,
            "timestamp[ms]" => DataType::Timestamp(TimeUnit::Millisecond, None),
            "string" => DataType::Utf8,
            "double" => DataType::Float64,
            "decimal" => match (self.parsed::<u8>("Precision")?, self.parsed::<i8>("Scale")?) {
                (precision @ 1..=38, scale @ 0..) if scale.cast_unsigned() <= precision => {
                    DataType::Decimal128(precision, scale)
                }
                (precision, _) => {
                    let error = Error::invalid_element("Precision", &precision.to_string());
                    return Err(error.because("It is 1 to 38, and no less than the scale."));
                }
            },
            _ => return Err(Error::invalid_element("Type", name)),
        };
        Ok(Field::new(self.get("Name").unwrap_or_default(), kind, true))
    }
}

impl Serialization {
    pub(crate) fn input(&self) -> Result<Input> {
        let Some(format) = &self.format else { return Settings::default().delimited().map(Input::Delimited) };
        match &*format.r#type.trim().to_ascii_lowercase() {
            "delimited" | "csv" => format.delimited_text_configuration.delimited().map(Input::Delimited),
            "json" => Ok(Input::Json { separator: format.json_text_configuration.mark("RecordSeparator", "\n")? }),
            "parquet" => Ok(Input::Parquet),
            _ => Err(Error::invalid_element("Type", &format.r#type)),
        }
    }

    /// By default it is like the input, without a header row.
    pub(crate) fn output(&self, input: &Input) -> Result<Output> {
        let format = match (&self.format, input.clone()) {
            (Some(format), _) => format,
            (None, Input::Delimited(text)) => return Ok(Output::Delimited(Delimited { has_headers: false, ..text })),
            (None, Input::Json { separator }) => return Ok(Output::Json { separator }),
            (None, Input::Parquet) => return Settings::default().delimited().map(Output::Delimited),
        };
        if format.r#type.trim().eq_ignore_ascii_case("arrow") {
            let fields = &format.arrow_configuration.schema.fields;
            if !(1..=ARROW_FIELDS).contains(&fields.len()) {
                return Err(Error::invalid_element("Schema", "").because("It needs 1 to 4,096 fields."));
            }
            return fields.iter().map(Settings::arrow_field).collect::<Result<_>>().map(Output::Arrow);
        }
        match self.input()? {
            Input::Delimited(text) => Ok(Output::Delimited(text)),
            Input::Json { separator } => Ok(Output::Json { separator }),
            Input::Parquet => Err(Error::invalid_element("Type", &format.r#type)),
        }
    }
}

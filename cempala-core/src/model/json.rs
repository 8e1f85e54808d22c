//! JSON whose shape the caller chooses.

/// Any JSON value. Python has it as plain lists and dictionaries, and Swift as its text.
pub type JsonValue = serde_json::Value;

#[cfg(feature = "uniffi")]
uniffi::custom_type!(JsonValue, String, {
    remote,
    lower: |value| value.to_string(),
    // Text that is not JSON is kept, so that the operation can say what is wrong with it.
    try_lift: |text| Ok(serde_json::from_str(&text).unwrap_or(JsonValue::String(text))),
});

mod parsers;
#[cfg(target_os = "linux")]
mod plans;
mod profiles;

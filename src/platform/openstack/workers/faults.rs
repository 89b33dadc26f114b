//! Why a server is in ERROR. Only Nova has the text.

use http::StatusCode;
use serde_json::Value;

use crate::{
    platform::{
        Inputs,
        openstack::{
            Connection,
            service::{Get, NOVA},
        },
        workers::Faults,
    },
    report::{diagnostics::Diagnostics, problem::Problem},
    text::message,
};

pub async fn of(
    inputs: &Inputs,
    servers: &[String],
    diagnostics: &mut Diagnostics,
) -> Result<Faults, Problem> {
    let connection = Connection::new(inputs, diagnostics)?;
    let session = connection.log_in().await?;
    let nova = connection.service(&NOVA, &session, diagnostics)?;
    let mut faults = Vec::new();
    for id in servers {
        let id: String = form_urlencoded::byte_serialize(id.as_bytes()).collect();
        let reply = nova.get(&format!("servers/{id}")).await?;
        let server: Value = if reply.status == StatusCode::OK { reply.json()? } else { Value::Null };
        let fault = server.pointer("/server/fault/message").and_then(Value::as_str);
        faults.push(fault.map(|fault| message::line(fault, 400)));
    }
    Ok(faults)
}

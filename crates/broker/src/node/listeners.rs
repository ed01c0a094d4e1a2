//! Binds a node's listeners, and gives them what their connections share.

use std::time::Duration;

use klamm_metadata::Endpoint;
use klamm_metadata::settings::{BrokerSettings, Listener};

use super::StartError;
use crate::api::ApiTable;
use crate::net::{Admission, BoundListener, Budget, Limits, Service, SocketOptions};
use crate::resources::Resources;

/// Binds the listeners for clients, and gives the address that each advertises.
pub(super) fn bind_for_clients(
    settings: &BrokerSettings,
) -> Result<(Vec<BoundListener>, Vec<Endpoint>), StartError> {
    settings.listeners.iter().map(|listener| bind(listener, settings)).collect()
}

pub(super) fn bind(
    listener: &Listener,
    settings: &BrokerSettings,
) -> Result<(BoundListener, Endpoint), StartError> {
    let Listener { name, bind, advertised } = listener;
    let options = SocketOptions {
        send_buffer_bytes: settings.socket_send_buffer_bytes,
        receive_buffer_bytes: settings.socket_receive_buffer_bytes,
        backlog: settings.socket_listen_backlog_size,
    };
    let failed =
        |cause| StartError::Bind { listener: name.clone(), address: bind.to_string(), cause };
    let socket = BoundListener::bind(name, &bind.host, bind.port, options).map_err(failed)?;
    let port = if advertised.port == 0 { socket.port().map_err(failed)? } else { advertised.port };
    Ok((socket, Endpoint { listener: name.clone(), host: advertised.host.clone(), port }))
}

pub(super) fn client_service(
    apis: ApiTable,
    settings: &BrokerSettings,
    resources: &Resources,
) -> Service {
    let connections_max = settings.max_connections.min(resources.connections);
    Service {
        apis,
        budget: Budget::new(resources),
        admission: Admission::new(connections_max, settings.max_connections_per_ip),
        limits: Limits {
            frame_bytes_max: settings.socket_request_max_bytes,
            read_timeout: settings.klamm_request_read_timeout,
            idle_timeout: settings.connections_max_idle.unwrap_or(Duration::MAX),
        },
    }
}

/// It has memory and places of its own, and the limits that are meant for clients do not apply, so
/// that clients cannot crowd out the quorum.
pub(super) fn controller_service(
    apis: ApiTable,
    settings: &BrokerSettings,
    resources: &Resources,
) -> Service {
    const FRAME_BYTES_MAX: usize = 100 << 20;
    let service = client_service(apis, settings, resources);
    Service {
        admission: Admission::new(resources.connections, usize::MAX),
        limits: Limits { frame_bytes_max: FRAME_BYTES_MAX, ..service.limits },
        ..service
    }
}

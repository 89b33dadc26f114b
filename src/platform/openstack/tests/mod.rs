//! Discovery from the inputs to the layout, against a Neutron in memory and on a paused clock.

mod layouts;
mod looks;
mod neutron;
mod properties;
mod verdicts;
mod world;

const VIP: &str = "10.0.0.5";
const VIP6: &str = "fd00::5";
/// A load balancer's address in no subnet.
const FAR_VIP: &str = "192.0.2.1";
const NODES: &str = "10.0.0.0/24";
const NODES6: &str = "fd00::/64";
const OTHER: &str = "172.16.0.0/24";

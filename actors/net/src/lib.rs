//! The network model: Wi-Fi, wires, UDP and TCP.

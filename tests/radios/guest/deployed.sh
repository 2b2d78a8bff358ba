# A lab whose one laptop is the guest itself, under systemd, with no agent until `lab deploy`. The rest of the lab goes
# down with it at a reboot, and is built again at the boot. What the laptop's own services have on disk is kept.

# deployed SERVICE..., once `configure_service` is defined
deployed() {
  radios 4
  next_radio=2
  server server 2
  access_point ap 3 <<<"$(printf '%s\n' hw_mode=g channel=6 ieee80211n=1 wmm_enabled=1; wpa2 lab)"
  observer
  rm /lab/*/agent.log /lab/files/*
  echo "[[access_point]]"$'\n'"name = 'ap'" | tee /lab/files/{lab,in-band,stated,stated-in-band}.toml >/dev/null
  mkdir /lab/laptop
  cp /sys/class/net/wlan0/address /lab/laptop/mac
  cp /lab/ap/mac /lab/laptop/bssid
  lease laptop 10.8.0.101
  # Or it would answer for its radio's address on the bridge that stands for the wires.
  sysctl -q net.ipv4.conf.all.arp_ignore=1
  ip link set wlan1 up
  entry laptop laptop 254 $'ssh = "guest"\ninterface = "wlan0"' $'agent = "10.8.0.101"\ncontrol = "in-band"'
  [ -e /var/lib/lab ] || configure_service
  systemctl start --no-block "$@"
  eventually 'the laptop was on the network' ping -c 1 -W 1 10.8.0.2
}

# The parts of a Wi-Fi lab. `model`, where it is set, holds the keys with which a dry run describes the part.

# Of the passphrase "downbeat" on the networks "lab" and "guests". Working them out takes seconds here.
declare -A psk=([lab]=1e0e42350cac72edae94601fe446e300626c30cf7d329e87dc202a3e505cf301
  [guests]=acf32c013915a012404dc4425a0010c5fe66d18478942449b7370954641ee876)
# In MHz. wpa_supplicant scans only these, which saves seconds. NetworkManager scans all.
channels='2412 2437 2462 2472 5180 5200 5220 5240 5260 5745 5825 5975 6035 6135'
dhcpcd_options='--nobackground --config /dev/null --script /bin/true --ipv4only --noarp --nodelay --noipv4ll wlan0'
laptops=()
next_radio=0

radios() {
  modprobe mac80211_hwsim radios="$1"
  # Germany allows an access point at 6 GHz.
  iw reg set DE
}

# adapter MACHINE INTERFACE MAC: hands it the next radio.
adapter() {
  local radio=wlan$((next_radio++))
  ip -batch - <<<"link set $radio down
    link set $radio address $3 name moving"
  iw phy "$(</sys/class/net/moving/phy80211/name)" set netns "$(<"/lab/$1/holder")"
  on "$1" ip link set moving name "$2" up
}

# /dev/rfkill knows no namespaces, and wpa_supplicant gives up on it at a switch whose device it cannot look up.
hide_other_switches() {
  on "$1" bash -ec 'cd /sys/class/rfkill; all=(*); own=$(readlink -f /sys/class/ieee80211/*/rfkill*)
    mount -t tmpfs rfkill .; cd "$PWD"; ln -s $own .
    others=(); for switch in "${all[@]}"; do [ -e $switch ] || others+=($switch/device); done
    mkdir -p "${others[@]}"'
}

# server NAME NUMBER: it also serves DHCP.
server() {
  machine "$1" "$2"
  wire "$1" "$2"
  on "$1" ip address add "10.8.0.$2/24" dev eth0
  : >/lab/leases
  daemon "$1" dhcp dnsmasq --no-daemon --port=0 --no-ping --dhcp-authoritative --dhcp-range=10.8.0.0,static \
    --dhcp-hostsfile=/lab/leases --leasefile-ro --dhcp-option=option:router
  entry server "$1" "$2" "address = '10.8.0.$2'"$'\n'"${keys-}"
}

lease() {
  sed -i "/ # $1\$/d" /lab/leases
  echo "$(<"/lab/$1/mac"),$2 # $1" >>/lab/leases
  on server pkill -HUP -x dnsmasq
}

# wpa2 SSID: the lines of hostapd.conf for one network.
wpa2() {
  printf '%s\n' "ssid=$1" wpa=2 rsn_pairwise=CCMP wpa_key_mgmt=WPA-PSK "wpa_psk=${psk[$1]}"
}

# access_point NAME NUMBER, with the rest of hostapd.conf on standard input. It bridges its radio and its wire.
access_point() {
  machine "$1" "$2"
  wire "$1" "$2"
  mac "$2" >"/lab/$1/mac"
  adapter "$1" wlan0 "$(mac "$2")"
  hide_other_switches "$1"
  on "$1" ip -batch - <<<"link add br0 address $(mac "$2" 255) up type bridge mcast_snooping 0
    link set eth0 master br0
    address add 10.8.0.$2/24 dev br0"
  { printf '%s\n' interface=wlan0 bridge=br0 ctrl_interface=/run/hostapd country_code=DE; cat; } >"/lab/$1/hostapd.conf"
  # It shares one emulated processor with the whole lab. A laptop that is kept waiting asks to associate again, and the
  # second handshake that this starts fails.
  daemon "$1" hostapd chrt --fifo 10 hostapd -t hostapd.conf
  entry access_point "$1" "$2" "address = '10.8.0.$2'"$'\n'"hostapd = '/run/hostapd/wlan0'"
}

# laptop NAME NUMBER KIND ACCESS_POINT [SSID]. `keys` has more for its entry.
#
#   static     wpa_supplicant, and the address 10.8.0.NUMBER
#   dhcp       wpa_supplicant, and dhcpcd, which gives up that address with the link
#   unlisted   the same, but its entry has no `address`
#   managed    NetworkManager, with DHCP
laptop() {
  local address="address = '10.8.0.$2'"
  laptops+=("$1")
  machine "$1" "$2"
  mac "$2" >"/lab/$1/mac"
  adapter "$1" wlan0 "$(mac "$2")"
  [ -z "${second_adapter-}" ] || adapter "$1" wlan1 "$(mac "$2" 1)"
  hide_other_switches "$1"
  # "guests" is the second network of its access point.
  local bssid=$(<"/lab/$4/mac")
  [ "${5-}" != guests ] || bssid=${bssid%0}1
  echo "$bssid" >"/lab/$1/bssid"
  case $3 in
    static) supplicant "$1" "${5-lab}" "$bssid" && on "$1" ip address add "10.8.0.$2/24" dev wlan0 ;;
    dhcp | unlisted) lease "$1" "10.8.0.$2" && supplicant "$1" "${5-lab}" "$bssid" && dhcp_client "$1" ;;
    managed) lease "$1" "10.8.0.$2" && network_manager "$1" ;;
  esac
  [ "$3" != unlisted ] || address=
  model="access_point = '$4'"$'\n'"signal = -40" \
    entry laptop "$1" "$2" "$address"$'\n'"${keys-}" "agent = '10.8.0.$2'"$'\n'"control = 'in-band'"
}

# supplicant MACHINE SSID BSSID
supplicant() {
  supplicant_conf "$2" "$3" >"/lab/$1/wpa_supplicant.conf"
  daemon "$1" wpa_supplicant wpa_supplicant -t -i wlan0 -c wpa_supplicant.conf
}

supplicant_conf() {
  printf '%s\n' ctrl_interface=/run/wpa_supplicant p2p_disabled=1 sae_pwe=2 "freq_list=$channels" 'network={' "ssid=\"$1\"" \
    "psk=${psk[$1]-${psk[lab]}}" 'sae_password="downbeat"' 'key_mgmt=WPA-PSK SAE' ieee80211w=1 priority=3 "bssid=$2" '}'
}

dhcp_client() {
  on "$1" mount -t tmpfs leases /var/lib/dhcpcd
  daemon "$1" dhcp dhcpcd $dhcpcd_options
}

# network_manager_conf FOLDER
network_manager_conf() {
  mkdir -p "$1/system-connections"
  printf '%s\n' '[main]' auth-polkit=false dns=none plugins=keyfile '[keyfile]' 'unmanaged-devices=*,except:interface-name:wlan0' \
    '[device]' wifi.scan-rand-mac-address=no >"$1/NetworkManager.conf"
  printf '%s\n' '[connection]' id=lab uuid=6f1c1d1e-0000-4000-8000-000000000001 type=wifi autoconnect-priority=3 \
    '[wifi]' ssid=lab '[wifi-security]' key-mgmt=wpa-psk "psk=${psk[lab]}" '[ipv4]' method=auto \
    '[ipv6]' method=disabled | install -m 600 /dev/stdin "$1/system-connections/lab.nmconnection"
}

network_manager() {
  network_manager_conf "/lab/$1/NetworkManager"
  # A /sys that is read-only tells it not to wait for udev.
  on "$1" sh -ec 'mount --bind NetworkManager /etc/NetworkManager; mount -t tmpfs state /var/lib/NetworkManager
    mount -o remount,bind,ro /sys; mkdir /run/dbus; dbus-daemon --system --fork' >"/lab/$1/dbus.log" 2>&1
  daemon "$1" wpa_supplicant wpa_supplicant -t -u -O /run/wpa_supplicant
  daemon "$1" NetworkManager NetworkManager --debug
}

# Waits until it is on the network at its access point, and leaves it free to roam.
settle() {
  eventually "$1 was on the network" on "$1" ping -c 1 -W 1 10.8.0.2
  if [ -e "/lab/$1/NetworkManager" ]; then
    eventually "$1 was on its access point" on "$1" sh -c \
      'iw dev wlan0 link | grep $(cat bssid) || { wpa_cli -i wlan0 roam $(cat bssid); sleep 1; false; }'
  else
    on "$1" wpa_cli -i wlan0 set_network 0 bssid any >/dev/null
  fi
}

# A radio with no agent, which sees what the air has.
observer() {
  machine observer 250
  adapter observer wlan0 "$(mac 250)"
  hide_other_switches observer
}

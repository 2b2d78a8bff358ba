# What the lab looks like, asked of the kernel and the air where possible. Each line starts with its machine's name.

# Beacons and probe responses, without what changes by itself or with the stations that are there.
air() {
  eventually 'every network was heard' hear
  awk -v names="$(grep -H . /lab/*/mac)" '
    BEGIN { n = split(names, lines, "\n"); for (i = 1; i <= n; i++) { split(lines[i], part, "/"); of[substr(part[4], 5, 14)] = part[3] } }
    /^BSS/ { name = of[substr($2, 1, 14)] (substr($2, 16, 2) == "00" ? "" : "+"); next }
    /last seen|TSF|signal:|Information elements from|ERP:|HT protection|non-GF present|TIM:|BSS Color/ { next }
    { $1 = $1; print name " announces: " $0 }' /lab/scan | sort -s -k 1,1
}

# It fails if an access point has moved meanwhile, or is missed.
hear() {
  local name frequencies=() bssids=() bssid word rest
  for name in $(machines_with hostapd.conf); do
    local address=
    while read -r word rest; do
      case $word in
        addr) address=$rest ;;
        ssid) bssids+=("$address") ;;
        channel) rest=${rest#*(} && frequencies+=("${rest%% *}") ;;
      esac
    done < <(on "$name" iw dev)
  done
  : >/lab/scan
  [ ${#bssids[@]} -gt 0 ] || return 0
  on observer iw dev wlan0 scan flush freq $(printf '%s\n' "${frequencies[@]}" | sort -u) >/lab/scan || return
  for bssid in "${bssids[@]}"; do grep -q "^BSS $bssid" /lab/scan || return; done
}

snapshot() {
  local name
  [ $# -gt 0 ] || { air; set -- $({ machines_with agent.log; machines_with bssid; } | sort -u); }
  for name; do on "$name" bash $here/state 2>&1 | sed "s/^/$name: /"; done
}

places() {
  local name bssid address
  for name in $(machines_with bssid); do
    read -r bssid address < <(on "$name" sh -c 'iw dev wlan0 link; ip -4 address show wlan0' |
      awk '$1 == "Connected" { bssid = $3 } $1 == "inet" { address = $2 } END { print bssid ? bssid : "nowhere", address }')
    echo "$name $bssid $address"
  done
}

# A laptop that roams does not take leave of its access point, which keeps its place for minutes.
forget_leavers() {
  local name station laptop places=$(places)
  for name in $(machines_with hostapd.conf); do
    for station in $(on "$name" hostapd_cli -i wlan0 list_sta); do
      laptop=$(grep -l "$station" /lab/*/mac) && laptop=${laptop%/mac} && laptop=${laptop##*/} || continue
      [[ $places == *"$laptop $(<"/lab/$name/mac")"* ]] && continue
      on "$name" hostapd_cli -i wlan0 deauthenticate "$station" tx=0 >/dev/null
      eventually "$name forgot $laptop" on "$name" sh -c "! hostapd_cli -i wlan0 list_sta | grep $station"
    done
  done
}

room() {
  local number admitted=0 frequency
  forget_leavers
  frequency=$(on "$1" hostapd_cli -i wlan0 status | sed -n 's/^freq=//p')
  channels=$frequency supplicant_conf lab "$(<"/lab/$1/mac")" >/lab/observer/wpa_supplicant.conf
  for number in 1 2 3 4; do
    on observer iw dev wlan0 interface add "extra$number" type managed addr "$(mac 250 $number)"
    rm -f /lab/observer/extra.log
    daemon observer extra wpa_supplicant -i "extra$number" -c wpa_supplicant.conf
    # Status 17 is "the access point cannot take more stations".
    eventually "$1 gave an answer" grep -E 'CTRL-EVENT-CONNECTED|status_code=17' /lab/observer/extra.log
    grep -q CTRL-EVENT-CONNECTED /lab/observer/extra.log || break
    admitted=$number
  done
  on observer sh -c 'pkill -x wpa_supplicant; while pgrep -x wpa_supplicant >/dev/null; do sleep 0.1; done
    for extra in /sys/class/net/extra*; do iw dev ${extra##*/} del; done'
  echo $admitted
}

# The kernel cannot be asked for a radio's rate mask. Rate control keeps to what it has learnt, so the laptop first
# associates afresh. A radio with no mask then starts from its slowest rates.
rates() {
  local laptop=$1 round
  [ ! -e "/lab/$1/hostapd.conf" ] || laptop=$2
  local joins=$(grep -c CTRL-EVENT-CONNECTED "/lab/$laptop/wpa_supplicant.log")
  on "$laptop" wpa_cli -i wlan0 scan TYPE=ONLY "freq=$(on "$laptop" wpa_cli -i wlan0 status | sed -n 's/^freq=//p')" >/dev/null
  eventually "$laptop began to associate" on "$laptop" sh -c 'wpa_cli -i wlan0 roam $(cat bssid) | grep OK'
  eventually "$laptop was back" on "$laptop" sh -c \
    "[ \$(grep -c CTRL-EVENT-CONNECTED wpa_supplicant.log) -gt $joins ] && ping -c 1 -W 1 10.8.0.2"
  for round in 1 2 3; do
    on "$laptop" ping -q -c 8 -i 0.02 10.8.0.2 >/dev/null
    on "$2" iw dev wlan0 station get "$(<"/lab/$1/mac")" | sed -n 's/^\trx bitrate:\t//p'
  done | sort -u >/lab/rates
  # Now and then the last frame is one that is sent at a basic rate, whatever the mask.
  grep MCS /lab/rates || cat /lab/rates
}

# In Mbit/s, from a monitor on the air.
multicast_rate() {
  local frames="wlan type data and wlan addr1 ff:ff:ff:ff:ff:ff and wlan addr2 $(<"/lab/$1/mac")"
  ip link set hwsim0 up
  on server ping -q -b -i 0.1 -w 30 10.8.0.255 >/dev/null 2>&1 &
  timeout 30 tcpdump -n -c 1 --immediate-mode -i hwsim0 "$frames" 2>/dev/null | grep -oP '[0-9.]+(?= Mb/s)'
  on server pkill -x ping
  ip link set hwsim0 down
}

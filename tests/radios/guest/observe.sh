# What the lab looks like, asked of the kernel and the air where possible. Each line starts with its machine's name.

# Beacons and probe responses, without what changes by itself or with the stations that are there.
air() {
  local name frequencies=() bssids=() word rest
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
  [ ${#bssids[@]} -gt 0 ] || return 0
  eventually 'every network was heard' hear
  awk -v names="$(grep -H . /lab/*/mac)" '
    BEGIN { n = split(names, lines, "\n"); for (i = 1; i <= n; i++) { split(lines[i], part, "/"); of[substr(part[4], 5, 14)] = part[3] } }
    /^BSS/ { name = of[substr($2, 1, 14)] (substr($2, 16, 2) == "00" ? "" : "+"); next }
    /last seen|TSF|signal:|Information elements from|ERP:|HT protection|non-GF present|TIM:|BSS Color/ { next }
    { $1 = $1; print name " announces: " $0 }' /lab/scan | sort -s -k 1,1
}

hear() {
  local bssid
  on observer iw dev wlan0 scan flush freq $(printf '%s\n' "${frequencies[@]}" | sort -u) >/lab/scan || return
  for bssid in "${bssids[@]}"; do grep -q "^BSS $bssid" /lab/scan || return; done
}

snapshot() {
  local name
  [ $# -gt 0 ] || { air; set -- $(machines_with agent.log); }
  for name; do on "$name" bash $here/state 2>&1 | sed "s/^/$name: /"; done
}

room() {
  local number admitted=0 frequency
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

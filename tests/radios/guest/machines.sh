# Machines, which are namespaces with their own network, processes and mounts, and their agents.

# on MACHINE COMMAND...: a machine with no namespaces is the guest itself.
on() {
  [ -e "/lab/$1/holder" ] || { env --chdir="/lab/$1" "${@:2}"; return; }
  local holder=/proc/$(<"/lab/$1/holder")/ns
  nsenter --net="$holder/net" --mount="$holder/mnt" --pid="$holder/pid_for_children" --wdns="/lab/$1" "${@:2}"
}

# mac NUMBER [INTERFACE]: the same in every lab, since the hub remembers it.
mac() { printf '02:00:00:00:%02x:%02x' "$1" "${2-0}"; }

# daemon MACHINE LOG COMMAND...
daemon() { on "$1" setsid --fork "${@:3}" </dev/null >>"/lab/$1/$2.log" 2>&1; }

# machine NAME NUMBER: it has 10.9.0.NUMBER on its control wire, ctl0.
#
# Its process ids are unlike any other machine's. Netlink ports are named after them, and when one closes, nl80211 stops
# what that port's namesakes own in every namespace.
machine() {
  mkdir "/lab/$1"
  mkfifo "/lab/$1/ready"
  setsid unshare --net --mount --pid --fork --kill-child --mount-proc --wd="/lab/$1" bash -ec '
    mount -t tmpfs run /run
    mount -t tmpfs tmp /tmp
    mount -t sysfs sysfs /sys
    echo "$(</proc/sys/kernel/random/uuid)" >boot_id
    mount --bind boot_id /proc/sys/kernel/random/boot_id
    echo $0 >/proc/sys/kernel/ns_last_pid
    echo >ready
    sleep infinity & wait' $(($2 * 16000)) </dev/null >"/lab/$1/init.log" 2>&1 &
  echo $! >"/lab/$1/holder"
  read -r -t 60 <>"/lab/$1/ready"
  ip link add "control$2" up master control type veth peer name ctl0 address "$(mac "$2" 253)" netns $!
  on "$1" ip -batch - <<<"link set lo up
    address add 10.9.0.$2/24 dev ctl0
    link set ctl0 up"
}

# wire NAME NUMBER: its eth0 is on the network under test.
wire() {
  ip link add "lan$2" up master lan type veth peer name eth0 address "$(mac "$2" 254)" netns "$(<"/lab/$1/holder")"
  on "$1" ip link set eth0 up
}

# entry TABLE NAME NUMBER KEYS [IN_BAND_KEYS]: adds a machine to the lab files. One with namespaces gets an agent.
entry() {
  local head="[[$1]]"$'\n'"name = '$2'" wired="agent = '10.9.0.$3'"
  printf '%s\n' "$head" "$wired" "$4" >>/lab/files/lab.toml
  printf '%s\n' "$head" "$wired" "$4" "${model-}" >>/lab/files/stated.toml
  printf '%s\n' "$head" "${5-$wired}" "$4" >>/lab/files/in-band.toml
  printf '%s\n' "$head" "${5-$wired}" "$4" "${model-}" >>/lab/files/stated-in-band.toml
  [ ! -e "/lab/$2/holder" ] || : >"/lab/$2/agent.log"
}

machines_with() { local file; for file in /lab/*/"$1"; do file=${file%/*}; echo "${file##*/}"; done; }

# Stands in for a service manager: it starts the agent again after a reboot, but not after a kill.
launch_agent() {
  : >"/lab/$1/agent.log"
  daemon "$1" agent sh -c 'while
      downbeat agent --keys /share/keys --dir work --listen 0.0.0.0:$(cat port 2>/dev/null || echo 7470) \
        --reboot-command "cat /proc/sys/kernel/random/uuid >$PWD/boot_id; touch $PWD/rebooted; kill -9 \$PPID" &
      echo $! >agent.pid
      wait $!
      rm rebooted 2>/dev/null
    do :; done'
}

await_agent() { eventually "$1's agent listened" grep -q listening "/lab/$1/agent.log"; }

start_agent() { launch_agent "$1" && await_agent "$1"; }

start_agents() {
  local name
  for name in $(machines_with agent.log); do launch_agent "$name"; done
  for name in $(machines_with agent.log); do await_agent "$name"; done
}

kill_agent() { on "$1" sh -c 'kill -9 $(cat agent.pid)'; }

restart_agents() {
  local name
  for name in $(machines_with agent.pid); do
    on "$name" sh -c 'while kill $(cat agent.pid); do sleep 0.2; done 2>/dev/null'
  done
  start_agents
}

has_no_wires() { [ -z "$(ip -o link show type veth)" ]; }

take_down() {
  local name
  if [ -d /sys/module/mac80211_hwsim ]; then
    for name in $(machines_with holder); do kill -9 "$(<"/lab/$name/holder")" || true; done
    eventually 'the last lab was gone' has_no_wires
    eventually 'the radios were gone' rmmod mac80211_hwsim
  fi
  rm -rf /lab /run/lab-is-up
}

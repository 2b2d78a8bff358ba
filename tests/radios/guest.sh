#!/bin/bash
# Runs a Linux guest with simulated radios (mac80211_hwsim) under QEMU's software emulation. It needs root.
#
# QEMU has a network namespace of its own, the hub, whose only links are two wires to the guest: control on
# 10.9.0.0/24, and the network under test on 10.8.0.0/24. The conductor runs there, at full speed.
#
#   guest.sh DIR up [systemd]         boots a guest that stays up. DIR gets its keys, lab files and console.log.
#   guest.sh DIR hold [systemd]       the same, but prints "ready" and lasts until its standard input ends
#   guest.sh DIR lab NAME             builds guest/labs/NAME afresh, and writes its lab files to DIR
#   guest.sh DIR push                 sends the program and guest/ again, and restarts every agent
#   guest.sh DIR hub COMMAND...       runs a command in the hub, in DIR
#   guest.sh DIR ssh [SCRIPT]         runs a script in the guest, where `lab` has more commands
#   guest.sh DIR on MACHINE SCRIPT    runs a script on one of the lab's machines
#   guest.sh DIR down
#
# DOWNBEAT names the program, which is otherwise target/debug/downbeat. For example:
#
#   guest.sh /tmp/g up && guest.sh /tmp/g lab school
#   guest.sh /tmp/g hub $PWD/target/debug/downbeat run $PWD/my.score --lab lab.toml
#   guest.sh /tmp/g ssh lab snapshot
set -euo pipefail
self=$(realpath "$0")
here=${self%/*}
downbeat=$(realpath -m "${DOWNBEAT:-$here/../../target/debug/downbeat}")
mkdir -p "$1"
cd "$1"

hub() { nsenter --net="/proc/$(<qemu.pid)/ns/net" "$@"; }
in_guest() { hub ssh -F ssh_config guest "$@"; }

share() {
  rm -rf share/guest
  cp -r "$here/guest" share/
  strip -o share/downbeat "$downbeat"
}

# Runs in the hub, and becomes QEMU.
qemu() {
  local image=$1 pid1=$2 qemu=$1/qemu wires=() wire
  ip link set lo up
  for wire in control:9 lan:8; do
    ip tuntap add "${wire%:*}" mode tap
    ip address add "10.${wire#*:}.0.1/24" dev "${wire%:*}"
    ip link set "${wire%:*}" up
    wires+=(-nic "tap,model=virtio-net-pci,ifname=${wire%:*},script=no,downscript=no,mac=52:54:00:00:00:0${wire#*:}")
  done
  # With addresses that do not change (norandmaps), QEMU translates each program once, and not at each start.
  TMPDIR=$PWD QEMU_MODULE_DIR=$qemu/usr/lib/x86_64-linux-gnu/qemu exec "$qemu/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2" \
    --library-path "$qemu/usr/lib/x86_64-linux-gnu:$qemu/lib/x86_64-linux-gnu" "$qemu/usr/bin/qemu-system-x86_64" \
    -L "$qemu/usr/share/qemu" -L "$qemu/usr/share/seabios" -L "$qemu/usr/lib/ipxe/qemu" \
    -accel tcg -cpu qemu64 -m 1536 -nodefaults -display none -serial file:console.log -device virtio-rng-pci "${wires[@]}" \
    -kernel "$image/vmlinuz" -initrd "$image/initramfs.cpio" -drive "file=$image/disk.raw,format=raw,if=virtio,snapshot=on" \
    -virtfs local,path=share,mount_tag=share,security_model=none,readonly=on \
    -append "console=ttyS0 quiet norandmaps mitigations=off cryptomgr.notests init_on_alloc=0 net.ifnames=0 pid1=$pid1"
}

# Waits for sshd, after a boot or a reboot.
reach() {
  local deadline=$((SECONDS + 300))
  until in_guest test -e /run/booted 2>/dev/null </dev/null; do
    if [ $SECONDS -gt $deadline ] || ! kill -0 "$(<qemu.pid)"; then
      tail qemu.log console.log >&2
      echo 'the guest did not boot' >&2
      return 1
    fi
    sleep 0.3
  done
}

# The arguments go before QEMU's command.
boot() {
  local image pid1=/usr/local/sbin/boot
  [ "$init" != systemd ] || pid1=/sbin/init
  image=$("$here/image.sh")
  mkdir -p share/keys
  [ -d keys ] || "$downbeat" lab keys >/dev/null
  cp keys/agent.pem share/keys/
  share
  cat >ssh_config <<END
Host guest
  HostName 10.9.0.254
  User root
  IdentityFile $image/key
  UserKnownHostsFile /dev/null
  StrictHostKeyChecking no
  LogLevel ERROR
  ConnectTimeout 20
  ServerAliveInterval 30
  KexAlgorithms curve25519-sha256
  ControlMaster auto
  ControlPath ssh.socket
  ControlPersist 60
END
  "$@" unshare --net "$self" . qemu "$image" "$pid1" </dev/null >qemu.log 2>&1 &
  echo $! >qemu.pid
  while [ "/proc/$!/ns/net" -ef /proc/self/ns/net ]; do sleep 0.05; done
  reach
}

down() {
  ssh -F ssh_config -O exit guest 2>/dev/null || true
  kill "$(<qemu.pid)"
  rm qemu.pid
}

init=${3-}
case $2 in
  up) boot setsid ;;
  hold) boot setpriv --pdeathsig KILL && echo ready && cat && down ;;
  lab) in_guest "lab up $3 >&2 && tar -c -C /lab/files ." | tar -x -m ;;
  push) share && in_guest 'install /share/downbeat /usr/local/bin/ && lab restart-agents' ;;
  hub) hub "${@:3}" ;;
  ssh) in_guest "${@:3}" ;;
  on) in_guest "lab on $3 sh -ec $(printf %q "${*:4}")" ;;
  down | reach | qemu) "${@:2}" ;;
  *) sed -n '2,/^set/s/^#//p' "$self" >&2 && exit 2 ;;
esac

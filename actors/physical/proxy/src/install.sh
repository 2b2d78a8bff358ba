# Installs and starts the agent. Standard input holds its key, a line with a dot, and then the program.
set -eu
listen=$1 size=$2 old_boot=$3
fail() { echo "$*" >&2; exit 1; }

if [ -n "$old_boot" ]; then
    boot=$(cat /proc/sys/kernel/random/boot_id 2>/dev/null || sysctl -n kern.boottime | sed 's/^{ sec = \([0-9]*\).*/\1/')
    [ "$boot" != "$old_boot" ] || fail "it has not rebooted"
fi

name=downbeat
[ "${listen##*:}" = 7470 ] || name=downbeat-${listen##*:}
if [ "$(id -u)" = 0 ]; then home=/opt/$name; else home=$HOME/.$name; fi
umask 022
mkdir -p "$home"
cd "$home"

# Nothing is replaced until the new program is whole and runs here.
trap 'rm -f agent.pem.new downbeat.new' EXIT
rm -f agent.pem.new
(umask 077; while IFS= read -r line && [ "$line" != . ]; do printf '%s\n' "$line"; done >agent.pem.new)
cat >downbeat.new
[ "$(wc -c <downbeat.new)" -eq "$size" ] || fail "the program arrived incomplete"
chmod 755 downbeat.new
./downbeat.new --version >/dev/null 2>&1 || fail "this program does not run on $(uname -sm); --binary names a build that does"
mv -f agent.pem.new agent.pem
mv -f downbeat.new downbeat
set -- "$home/downbeat" agent --listen "$listen" --keys "$home" --dir "$home/work"

cat >"$name-agent.service" <<END
[Unit]
Description=Downbeat agent
After=network.target

[Service]
ExecStart=$*
Restart=always
RestartSec=1
KillMode=mixed
Delegate=yes
# A process that is killed for its memory takes nothing else with it.
OOMPolicy=continue
# Only with this does systemd set HOME, USER and SHELL.
User=root

[Install]
WantedBy=multi-user.target
END

# An agent that an earlier install started by hand.
if pid=$(cat agent.pid 2>/dev/null) && ps -o args= -p "$pid" | grep -qF "$home/downbeat agent"; then
    kill "$pid"
    tries=100
    while [ $((tries -= 1)) -gt 0 ] && ps -o args= -p "$pid" | grep -qF "$home/downbeat agent"; do sleep 0.1; done
fi
rm -f agent.pid

if [ "$(id -u)" = 0 ] && [ -d /run/systemd/system ]; then
    cp "$name-agent.service" /etc/systemd/system/
    systemctl daemon-reload
    systemctl --quiet enable "$name-agent"
    systemctl restart "$name-agent"
    echo "installed in $home, as the systemd service $name-agent"
elif [ "$(id -u)" = 0 ] && [ "$(uname)" = Darwin ]; then
    plist=/Library/LaunchDaemons/$name-agent.plist
    cat >"$plist" <<END
<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0"><dict>
<key>Label</key><string>$name-agent</string>
<key>ProgramArguments</key><array>$(printf '<string>%s</string>' "$@")</array>
<key>EnvironmentVariables</key><dict><key>HOME</key><string>$(echo ~root)</string></dict>
<key>KeepAlive</key><true/>
</dict></plist>
END
    launchctl unload "$plist" 2>/dev/null || true
    launchctl load -w "$plist"
    echo "installed in $home, as the launchd service $name-agent"
else
    nohup "$@" </dev/null >agent.log 2>&1 &
    echo $! >agent.pid
    echo "installed in $home and started, but not as a service: that needs root, and systemd or launchd"
fi

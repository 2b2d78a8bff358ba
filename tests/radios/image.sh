#!/bin/bash
# Builds the guest's kernel, initramfs and disk, and its QEMU, in a folder, unless they are there, and prints that folder.
# With --find it builds nothing, and fails if they are missing. Building needs root on Debian 12, and mmdebstrap.
set -euo pipefail
image=${XDG_CACHE_HOME:-$HOME/.cache}/downbeat/radios-$(sha256sum <"$0" | cut -c1-12)

packages=(busybox-static kmod procps mount iproute2 nftables iw rfkill wireless-regdb hostapd wpasupplicant
  network-manager dhcpcd-base dnsmasq-base iputils-ping tcpdump openssh-server systemd-sysv udev dbus)
# In the order in which they are loaded.
disk_modules=(virtio_pci virtio_blk crc32c_generic ext4)

# debian FOLDER OPTION...: fills a folder with packages from this machine's mirrors.
debian() {
  apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) $(COMPONENT)' 'Origin: Debian' 'Created-By: Packages' |
    sort -u | mmdebstrap --quiet "${@:2}" bookworm "$1" -
}

add_kernel() {
  local package version
  package=$(apt-cache depends linux-image-amd64 | sed -n 's/^ *Depends: //p')
  version=${package#linux-image-}
  apt-get -qq -o APT::Sandbox::User=root download "$package"
  dpkg-deb --extract "$package"_*.deb kernel
  mv "kernel/boot/vmlinuz-$version" vmlinuz
  rm -r kernel/lib/modules/*/kernel/{sound,drivers/{gpu,media,infiniband,scsi,net/ethernet}}
  mv kernel/lib/modules root/usr/lib/
  chroot root depmod "$version"

  mkdir -p initramfs/{dev,disk}
  cp root/bin/busybox initramfs/
  chroot root modprobe --set-version "$version" --show-depends --all "${disk_modules[@]}" |
    awk '$1 == "insmod" && !seen[$2]++ { print $2 }' >modules
  xargs -I{} cp root{} initramfs/ <modules
  cat >initramfs/init <<END
#!/busybox sh
$(sed 's,.*/,/busybox insmod /,' modules)
/busybox mount -t devtmpfs dev /dev
/busybox mount -t ext4 /dev/vda /disk
exec /busybox switch_root /disk "\$pid1"
END
  chmod +x initramfs/init
  (cd initramfs && find . | ./busybox cpio -o -H newc) >initramfs.cpio
}

configure() {
  echo guest >root/etc/hostname
  echo '127.0.0.1 localhost guest' >root/etc/hosts
  : >root/etc/resolv.conf
  # Debian's kernel trusts only upstream's signature on this copy.
  chroot root update-alternatives --quiet --set regulatory.db /lib/firmware/regulatory.db-upstream
  ssh-keygen -q -t ed25519 -N '' -C '' -f key
  install -D -m 600 key.pub root/root/.ssh/authorized_keys
  printf '%s\n' 'UsePAM no' 'PasswordAuthentication no' 'HostKey /etc/ssh/ssh_host_ed25519_key' >root/etc/ssh/sshd_config

  # All else comes from the shared folder, so that changing it needs no new image.
  mkdir root/share
  cat >root/usr/local/sbin/boot <<'END'
#!/bin/sh
modprobe -a 9pnet_virtio 9p
mount -t 9p -o ro,trans=virtio,msize=512000 share /share
exec /share/guest/boot
END
  chmod +x root/usr/local/sbin/boot
  cat >root/etc/systemd/system/boot.service <<'END'
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/usr/local/sbin/boot
TimeoutStopSec=1
[Install]
WantedBy=multi-user.target
END
  rm -r root/etc/systemd/system/{multi-user,timers,network-online}.target.wants
  chroot root systemctl --quiet enable boot.service ssh.service
  chroot root systemctl --quiet mask getty.target systemd-logind.service
}

build() {
  local work
  mkdir -p "${image%/*}"
  work=$(mktemp -d "$image.XXXXXX")
  trap "rm -rf --one-file-system '$work'" EXIT
  chmod 755 "$work"
  cd "$work"
  debian root --variant=essential --include="${packages[*]}" --dpkgopt=force-unsafe-io \
    --dpkgopt='path-exclude=/usr/share/'{doc,man,locale}'/*'
  # Installing it would remove any other version's tools from this machine.
  debian qemu --variant=extract --include=qemu-system-x86
  add_kernel
  configure
  mke2fs -q -t ext4 -d root disk.raw 2G >/dev/null
  mkdir whole
  mv vmlinuz initramfs.cpio disk.raw key qemu whole/
  mv -T whole "$image"
}

if [ ! -d "$image" ]; then
  [ "${1-}" != --find ] || exit 1
  (build) >&2
fi
echo "$image"

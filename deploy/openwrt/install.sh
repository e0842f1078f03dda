#!/bin/sh
# Installs Peppermill on OpenWrt, once the router's archive is unpacked in /opt. Run it again after
# each upgrade of Peppermill or of the firmware: it keeps the home that it finds.
set -eu
export DENO_DIR=/tmp/peppermill-cache

add_line() { grep -qxF "$1" "$2" 2>/dev/null || echo "$1" >> "$2"; }

ln -sf /opt/peppermill/bin/peppermill /opt/peppermill/bin/peppermill-g* /usr/bin
cp /opt/peppermill/deploy/openwrt/peppermill.init /etc/init.d/peppermill
chmod 755 /etc/init.d/peppermill
# Deno's cache belongs in memory, and not on flash.
add_line "export DENO_DIR=$DENO_DIR" /etc/profile
add_line /etc/peppermill /etc/sysupgrade.conf
add_line "*/5 * * * * DENO_DIR=$DENO_DIR peppermill rollover complete --due" /etc/crontabs/root

# sysupgrade keeps files and not their folders, which come back open to all.
mkdir -p /etc/peppermill
chmod -R go= /etc/peppermill
cd /
peppermill init
sync
/etc/init.d/peppermill enable
/etc/init.d/peppermill restart
/etc/init.d/cron restart

#!/bin/sh
# Installs or upgrades Peppermill under systemd, from the archive that holds this file. Run it as root.
# With --cluster it installs the files alone, and starts nothing.
set -eu
case ${1-} in
  "") example=systemd ;;
  --cluster) example=cluster ;;
  *) echo "usage: $0 [--cluster]" >&2; exit 2 ;;
esac
archive=$(cd "$(dirname "$0")/../.." && pwd)
site=/etc/peppermill/site.json

if [ ! -e $site ]; then
  # A guess at its site could start a gate on an empty home, and lock everybody out.
  if [ -e /usr/local/bin/peppermill ]; then
    echo "error: Peppermill is installed, and there is no $site." >&2
    echo "hint: Put the site that it was built with there, and run this again." >&2
    exit 1
  fi
  install -Dm644 "$archive/deploy/sites/$example.json" $site
fi
"$archive/bin/peppermill" site check $site >/dev/null

# Each file is replaced by a rename, so that a running gate keeps the one that it has open.
(cd "$archive" && find bin lib -type f) | while read -r file; do
  install -Dm"$(stat -c %a "$archive/$file")" "$archive/$file" "/usr/local/$file.new"
  mv "/usr/local/$file.new" "/usr/local/$file"
done
install -Dm644 -t /usr/local/share/bash-completion/completions "$archive"/completions/*
install -Dm644 -t /usr/local/share/peppermill "$archive/deploy/site.schema.json"
install -Dm644 "$archive/deploy/systemd/sysusers.conf" /etc/sysusers.d/peppermill.conf
install -Dm644 "$archive/deploy/systemd/tmpfiles.conf" /etc/tmpfiles.d/peppermill.conf
cp -r "$archive"/deploy/systemd/peppermill-* /etc/systemd/system
systemd-sysusers peppermill.conf
systemd-tmpfiles --create peppermill.conf
systemctl daemon-reload
[ $example = systemd ] || exit 0

cd /
runuser -u peppermill -- /usr/local/bin/peppermill init --site $site
systemctl enable --now peppermill-status.timer peppermill-rollover.timer peppermill-gc.timer
systemctl enable peppermill-gate
systemctl restart peppermill-gate

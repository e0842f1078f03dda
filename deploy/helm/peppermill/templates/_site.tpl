{{/* The owner's URL, if it can be had. `lookup` finds nothing under `helm template`. */}}
{{- define "peppermill.url" }}
{{- with .Values.database }}
{{- if eq (empty .url) (empty .existingSecret) }}
{{- fail "Give one of database.url and database.existingSecret." }}
{{- else if .url }}
{{- trim .url }}
{{- else }}
{{- $secret := lookup "v1" "Secret" $.Release.Namespace .existingSecret }}
{{- dig "data" .existingSecretKey "" $secret | b64dec | trim }}
{{- end }}
{{- end }}
{{- end }}

{{/*
The URL's servers, as host:port with commas between. They go into a ConfigMap, so a URL in which
they could be mistaken for a part of the password is refused. No message quotes it.
*/}}
{{- define "peppermill.hosts" }}
{{- $url := include "peppermill.url" . }}
{{- if not $url }}
{{- fail "The URL could not be read from database.existingSecret. Check its name and key, or set site.postgres.hosts." }}
{{- end }}
{{- $host := `(?:[\w.-]+|\[[\da-f:]+\])(?::\d{1,5})?` }}
{{- $form := printf `^postgres(?:ql)?://[^/]+@(%s(?:,%s)*)/[^@\s]+$` $host $host }}
{{- if or (not (regexMatch $form $url)) (regexMatch `/[^@]*[?&](host|port)=[^@]*$` $url) }}
{{- fail "The database's URL is not postgresql://USER:PASSWORD@HOST[:PORT][,…]/DATABASE. Percent-encode any of % / ? in the password." }}
{{- end }}
{{- $hosts := list }}
{{- range regexReplaceAll $form $url "${1}" | splitList "," }}
{{- $hosts = append $hosts (ternary . (print . ":5432") (regexMatch `:\d+$` .)) }}
{{- end }}
{{- join "," $hosts }}
{{- end }}

{{/* The site, as JSON. A volume's top folder is root's, so the private folders lie below it. */}}
{{- define "peppermill.site" }}
{{- $site := mergeOverwrite (deepCopy .Values.site) (fromYaml `
home: /var/lib/peppermill
gate: { listen: "0.0.0.0:7480" }
kubernetes: { account: /var/run/peppermill/account }`) }}
{{- $_ := set $site "folders" (dict "config" "/etc/peppermill/config" "backup" "/var/lib/peppermill-backup/backup") }}
{{- if not (dig "postgres" "hosts" nil $site) }}
{{- $_ := mergeOverwrite $site (dict "postgres" (dict "hosts" (include "peppermill.hosts" . | splitList ","))) }}
{{- end }}
{{- range $kind := list "worker" "package" }}
{{- if (get $.Values (print $kind "Manager")).enabled }}
{{- $_ := mergeOverwrite $site (dict "managers" (dict $kind (dict "listen" "0.0.0.0:8443"))) }}
{{- end }}
{{- end }}
{{- toPrettyJson $site }}
{{- end }}

#!/usr/bin/env bash
# Runs one of the servers of the differential test on the loopback. Each answers as the header X-Reply says.
#
#   cluster tool e2e/apps/echo/serve.sh nginx|go|node|tomcat PORT FOLDER
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
port=$2
cd "$3"

case $1 in
  nginx)
    sed "s/PORT/$port/" "$here/nginx.conf" >nginx.conf
    exec "$LULL_APPS/sbin/nginx" -e stderr -p . -c nginx.conf
    ;;
  go)
    go build -o server "$here/main.go"
    exec ./server "$port"
    ;;
  node) exec "$LULL_APPS/bin/node" "$here/server.mjs" "$port" ;;
  tomcat)
    jdk=$LULL_FRAMEWORKS/lib/jvm
    JAVA_HOME=$jdk PATH=$PATH:$LULL_FRAMEWORKS/bin \
      mvn -q -B -f "$here/../java/pom.xml" -P tomcat dependency:build-classpath -Dmdep.outputFile="$PWD/classpath"
    exec "$jdk/bin/java" -XX:TieredStopAtLevel=1 -cp "$(cat classpath)" "$here/Echo.java" "$port"
    ;;
esac

#!/usr/bin/env bash
# Fills the current directory with the stores of the security suites. A client's key and certificate
# are also in NAME.key and NAME.crt, for libraries that read nothing else.
#
#   trust.jks, trust.p12, trust.pem  The authority
#   wider.pem                        The authority, and pinned's own certificate
#   node.jks                         A node, by keytool's request and reply
#   server.p12, server.pem           A server, by openssl; the PEM key is encrypted
#   alice.jks, alice.p12             A client
#   bob.pem                          A client with no extensions, so of version 1 before OpenSSL 3.2
#   pinned.p12                       A client that signed its own certificate
#   expired.p12                      Alice, until yesterday
#   foreign.p12, foreign-ca.crt      Alice, by an authority that has only the name of the real one
#   forged.pem                       The same with no extensions
#   provider.key, stranger.key       Keys to sign tokens with
set -euo pipefail

store='store-secret'
key='key-secret'
alice=/C=DE/O=Shop/OU=Sales/CN=Alice
hosts=subjectAltName=DNS:localhost,IP:127.0.0.1

keytool() { command keytool -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -noprompt "$@"; }
authority() { openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=Authority -keyout "$1.key" -out "$1.crt"; }
request() {
    openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -multivalue-rdn -subj "$2" \
        -keyout "$1.key" -out "$1.csr"
}
sign() { openssl x509 -req -in "$1.csr" -CA "$2.crt" -CAkey "$2.key" -set_serial $RANDOM -out "$1.crt" "${@:3}"; }
pkcs12() { openssl pkcs12 -export -name "$1" -inkey "$1.key" -in "$1.crt" -passout pass:$store -out "$1.p12"; }
# Java 17 reads no newer cipher.
pem() { openssl pkcs8 -topk8 -v1 PBE-SHA1-3DES -in "$1.key" -passout pass:$key | cat - "$1.crt" >"$1.pem"; }

authority ca
authority foreign-ca
cp ca.crt trust.pem
keytool -importcert -file ca.crt -storetype JKS -keystore trust.jks -storepass $store
keytool -importcert -file ca.crt -storetype PKCS12 -keystore trust.p12 -storepass $store

node=(-storetype JKS -keystore node.jks -storepass "$store" -keypass "$key")
keytool -genkeypair -keyalg RSA -dname CN=localhost,OU=Nodes,O=Shop "${node[@]}"
keytool -certreq -file node.csr "${node[@]}"
sign node ca -extfile <(echo $hosts)
cat node.crt ca.crt | keytool -importcert "${node[@]}"

request server /CN=server
sign server ca -extfile <(echo $hosts)
pkcs12 server
pem server

request alice $alice
sign alice ca -extfile <(echo extendedKeyUsage=clientAuth)
pkcs12 alice
keytool -importkeystore -srckeystore alice.p12 -srcstorepass $store -srcalias alice \
    -deststoretype JKS -destkeystore alice.jks -deststorepass $store -destkeypass $key

request bob '/DC=shop/OU=a+OU=b/CN=Bob \+ Co, #1/emailAddress=bob@shop.example'
sign bob ca
pem bob

keytool -genkeypair -keyalg EC -dname CN=Pinned -keystore pinned.p12 -storepass $store
openssl pkcs12 -in pinned.p12 -passin pass:$store -nokeys -out pinned.crt
openssl pkcs12 -in pinned.p12 -passin pass:$store -nocerts -nodes -out pinned.key
cat ca.crt pinned.crt >wider.pem

request expired $alice
pkcs12 ca
keytool -gencert -rfc -startdate -2d -validity 1 -infile expired.csr -outfile expired.crt \
    -alias ca -keystore ca.p12 -storepass $store
pkcs12 expired

request foreign $alice
sign foreign foreign-ca -extfile <(echo extendedKeyUsage=clientAuth)
pkcs12 foreign

request forged $alice
sign forged foreign-ca
pem forged

openssl genrsa -out provider.key 2048
cp foreign-ca.key stranger.key

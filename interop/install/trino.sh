# Trino, with the JDK that it needs. Needs micromamba.
need python
need seaweedfs
rm -rf "$home/trino"
micromamba create --quiet --yes --prefix "$home/trino" --channel conda-forge trino-server=434

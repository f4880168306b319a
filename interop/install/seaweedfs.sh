# SeaweedFS: an S3 store with an Iceberg REST catalog. Needs micromamba.
rm -rf "$home/seaweedfs"
micromamba create --quiet --yes --prefix "$home/seaweedfs" --channel conda-forge seaweedfs=4.18

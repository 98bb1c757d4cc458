# make bench [ROWS="first-hash census"] [JDKS="21 25"] [GCS="G1 ZGC"] [SIZE=tiny]: see docs/performance.md.
.PHONY: bench
bench: all
	SIZE="$(SIZE)" JDKS="$(JDKS)" GCS="$(GCS)" scripts/bench $(ROWS)

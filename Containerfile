# An image that holds nothing but the command line. Run `make static` first: see docs/production.md.
FROM scratch
COPY build/static/idhash /idhash
ENTRYPOINT ["/idhash"]

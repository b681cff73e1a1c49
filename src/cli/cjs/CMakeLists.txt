# Other folders add the libraries that their subcommands need with cjs_link_into(cjs ...).
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
cjs_program(cjs SOURCES ${sources} LINK cjs_front CLI11::CLI11)
cjs_embed(enrol ../../remote/enrol.sh)

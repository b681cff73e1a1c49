source "${CJS_DIRECTORY}/setup"
setenv PATH "${CJS_DIRECTORY}/bin:${PATH}"
cd "${CJS_START}" && exec "${CJS_DIRECTORY}/script" < /dev/null

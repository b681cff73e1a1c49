cjs_library(mail cjs_process)
cjs_unit_test(mail cjs_mail)

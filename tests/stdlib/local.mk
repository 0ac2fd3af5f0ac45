stdlib_tests = tests/stdlib/standard tests/stdlib/messages
check_PROGRAMS += $(stdlib_tests)
TESTS += $(stdlib_tests)
EXTRA_DIST += tests/stdlib/libraries.py tests/stdlib/refusals.py tests/stdlib/sheet.py \
	tests/stdlib/products.py tests/stdlib/small_gpt2.py

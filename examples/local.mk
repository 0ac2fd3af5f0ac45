EXTRA_DIST += \
	examples/adam \
	examples/automake \
	examples/blocks \
	examples/cholesky \
	examples/cmake \
	examples/gkrt.py \
	examples/gpt2 \
	examples/heat \
	examples/image/README.md \
	examples/image/filter.gk \
	examples/image/kernels.c \
	examples/image/kernels.cu \
	examples/image/pixel_math.h \
	examples/make \
	examples/minimal/kernels.c \
	examples/minimal/main.c \
	examples/minimal/scale.gk \
	examples/poisson \
	examples/pytorch/README.md \
	examples/pytorch/accumulate.gk \
	examples/pytorch/accumulate.py \
	examples/pytorch/kernels.c \
	examples/pytorch/kernels.cu \
	examples/radar \
	examples/sparse_cg \
	examples/training

if HAVE_STB

IMAGE_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/runtime $(STB_CFLAGS)

noinst_LIBRARIES += examples/image/libpicture.a
examples_image_libpicture_a_CPPFLAGS = $(IMAGE_CPPFLAGS)
examples_image_libpicture_a_SOURCES = \
	examples/image/orientation.c \
	examples/image/orientation.h \
	examples/image/picture.c \
	examples/image/picture.h \
	examples/image/picture_file.c \
	examples/image/picture_file.h

noinst_PROGRAMS += examples/image/enhance examples/image/test-card
examples_image_enhance_SOURCES = examples/image/enhance.c
examples_image_enhance_CPPFLAGS = $(IMAGE_CPPFLAGS)
examples_image_enhance_LDADD = examples/image/libpicture.a runtime/libruntime.la $(STB_LIBS)
examples_image_test_card_SOURCES = examples/image/test_card.c
examples_image_test_card_LDADD = examples/image/libpicture.a $(STB_LIBS) -lm

if HAVE_CHECK
check_PROGRAMS += examples/image/test-enhance
TESTS += examples/image/test-enhance
examples_image_test_enhance_CPPFLAGS = $(IMAGE_CPPFLAGS)
examples_image_test_enhance_LDADD = examples/image/libpicture.a $(TEST_LDADD) $(STB_LIBS) -lm
examples_image_test_enhance_SOURCES = \
	examples/image/tests/reference.c \
	examples/image/tests/reference.h \
	examples/image/tests/test_enhance.c
endif

else

if HAVE_CHECK
check_PROGRAMS += examples/image/test-without-stb
TESTS += examples/image/test-without-stb
examples_image_test_without_stb_SOURCES = examples/image/tests/without_stb.c
endif

endif

/// The whole C++ interface of Tenfold.
#pragma once

#include <tenfold/archive.h>
#include <tenfold/buffer.h>
#include <tenfold/byte_source.h>
#include <tenfold/cuda.h>
#include <tenfold/diff.h>
#include <tenfold/dtype.h>
#include <tenfold/error.h>
#include <tenfold/execution.h>
#include <tenfold/hash.h>
#include <tenfold/load.h>
#include <tenfold/merge.h>
#include <tenfold/open.h>
#include <tenfold/remedy.h>
#include <tenfold/save.h>
#include <tenfold/shape.h>
#include <tenfold/show.h>
#include <tenfold/stats.h>
#include <tenfold/tensor.h>
#include <tenfold/text.h>
#include <tenfold/tree.h>
#include <tenfold/value.h>
#include <tenfold/verify.h>
#include <tenfold/version.h>
#include <tenfold/writer.h>

"""Numba's compiler, less the work that it repeats. That is a third of a first run.

Numba optimises each function, then its module, and makes machine code of it. Then it links the
module into each caller, and does it all again. Here that happens once, in the kernel at the top.
"""

import gc
from typing import Any

from llvmlite.binding import Linkage
from numba.core import codegen, compiler


class _Whole(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        # No other module calls these copies, so they need not be passed what they do not use.
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._optimize_final_module()


class _Part(_Whole):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Flags(compiler.Flags):  # type: ignore[misc]
    """Numba compares its flags at each operator, and reads them one by one to do so."""

    def values(self) -> dict[str, Any]:
        return {**_DEFAULTS, **self._values}


_DEFAULTS = compiler.Flags().values()


class Kernel(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.flags = _Flags(self.state.flags)
        self.state.library = _Whole(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        collecting = gc.isenabled()
        gc.disable()  # The compiler makes millions of objects, and few die before it ends.
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


class Subroutine(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.flags = _Flags(self.state.flags)
        context, self.state.flags.no_compile = self.state.targetctx, True
        self.state.library = _Part(context.codegen(), function.__qualname__)
        result = super().compile_extra(function)
        # Callers look the code up by its entry point, which may be any built-in of its own.
        entry_point = object().__sizeof__
        context.insert_user_function(entry_point, result.fndesc, [result.library])
        return result._replace(entry_point=entry_point)

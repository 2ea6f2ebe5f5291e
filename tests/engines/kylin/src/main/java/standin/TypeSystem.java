package standin;

import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rel.type.RelDataTypeFactory;
import org.apache.calcite.rel.type.RelDataTypeSystemImpl;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.type.SqlTypeName;
import org.apache.calcite.sql.type.SqlTypeUtil;

/** Kylin's rules for the types of sums, averages, products and quotients. */
final class TypeSystem extends RelDataTypeSystemImpl {
    private static final int MAX_PRECISION = 38;

    private final boolean widerSums;
    private final boolean precisionLoss;

    TypeSystem(boolean widerSums, boolean precisionLoss) {
        this.precisionLoss = precisionLoss;
        this.widerSums = widerSums;
    }

    @Override
    public int getMaxNumericPrecision() {
        return MAX_PRECISION;
    }

    @Override
    public boolean shouldConvertRaggedUnionTypesToVarying() {
        return true;
    }

    @Override
    public RelDataType deriveSumType(RelDataTypeFactory types, RelDataType argument) {
        RelDataType sum = argument;
        if (SqlTypeUtil.isIntType(argument)) {
            sum = types.createSqlType(SqlTypeName.BIGINT);
        } else if (SqlTypeUtil.isDecimal(argument)) {
            int precision = widerSums ? argument.getPrecision() + 10 : Math.max(19, argument.getPrecision());
            sum = decimal(types, precision, argument.getScale());
        }
        return types.createTypeWithNullability(sum, argument.isNullable());
    }

    @Override
    public RelDataType deriveAvgAggType(RelDataTypeFactory types, RelDataType argument) {
        RelDataType average = SqlTypeUtil.isDecimal(argument)
                ? decimal(types, argument.getPrecision() + 4, argument.getScale() + 4)
                : types.createSqlType(SqlTypeName.DOUBLE);
        return types.createTypeWithNullability(average, argument.isNullable());
    }

    @Override
    public RelDataType deriveDecimalMultiplyType(RelDataTypeFactory types, RelDataType a, RelDataType b) {
        return derive(types, SqlKind.TIMES, a, b);
    }

    @Override
    public RelDataType deriveDecimalDivideType(RelDataTypeFactory types, RelDataType a, RelDataType b) {
        return derive(types, SqlKind.DIVIDE, a, b);
    }

    private RelDataType derive(RelDataTypeFactory types, SqlKind op, RelDataType a, RelDataType b) {
        if (!SqlTypeUtil.isExactNumeric(a) || !SqlTypeUtil.isExactNumeric(b)
                || !SqlTypeUtil.isDecimal(a) && !SqlTypeUtil.isDecimal(b)) {
            return null;
        }
        Arithmetic.Digits digits = Arithmetic.Digits.of(op, new Arithmetic.Digits(a.getPrecision(), a.getScale()),
                new Arithmetic.Digits(b.getPrecision(), b.getScale()), precisionLoss);
        return decimal(types, digits.precision(), digits.scale());
    }

    private static RelDataType decimal(RelDataTypeFactory types, int precision, int scale) {
        return types.createSqlType(SqlTypeName.DECIMAL, Math.min(precision, MAX_PRECISION), scale);
    }
}
